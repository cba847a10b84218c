#pragma once

#include "cuda/arch.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// Determines whether a forward-compatibility libcuda supports the GPU.
enum class MarketSegment : uint8_t { unknown, consumer, workstation, datacentre, embedded };

struct GpuModel {
  std::string name;
  /// nullopt for a GPU that is newer than the tables.
  std::optional<Arch> arch;
  MarketSegment market = MarketSegment::unknown;

  bool operator==(const GpuModel&) const = default;
};

/// A row of data/gpus.csv.
struct GpuInfo {
  std::string_view name;
  Arch arch;
  MarketSegment market = MarketSegment::unknown;
  std::string_view pci_ids;

  GpuModel to_model() const { return {std::string(name), arch, market}; }
};

const std::vector<GpuInfo>& get_known_gpus();

/// `name` is the GPU name that the driver reports, or empty without a driver.
GpuModel resolve_gpu_model(std::optional<int> pci_id, std::string_view name);
/// `compatible` is the "compatible" property of the device tree.
std::optional<GpuModel> find_jetson_model(std::string_view compatible);
std::optional<Version> find_jetson_cuda_version(Version l4t_release);

} // namespace cuvet
