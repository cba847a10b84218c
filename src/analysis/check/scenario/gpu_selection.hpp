#pragma once

#include "cuda/visible_devices.hpp"
#include "facts/host/host.hpp"
#include "util/os/process.hpp"

#include <optional>
#include <vector>

namespace cuvet {

/// The GPUs on which a program is evaluated.
struct GpuSelection {
  /// One visible GPU of each model. If none is visible, the hidden GPUs, so that other violations are still reported.
  std::vector<Gpu> gpus;
  /// nullopt if CUDA_VISIBLE_DEVICES is not set.
  std::optional<VisibleDevices> visible_devices;
  /// CUDA_VISIBLE_DEVICES selects by index among different models, and the driver's device order is assumed.
  bool is_order_assumed = false;
};

GpuSelection select_gpus(const Host& host, const Environment& environment);

} // namespace cuvet
