#pragma once

#include "cuda/cpu_arch.hpp"

#include <optional>
#include <string_view>

namespace cuvet {

/// A row of data/cloud_instances.csv.
struct CloudInstance {
  std::string_view gpu_name;
  std::optional<CpuArch> cpu;
};

/// `instance_type` is a name such as "p4d.24xlarge", "a3-highgpu-8g" or "Standard_NC24ads_A100_v4", in any case.
std::optional<CloudInstance> find_cloud_instance(std::string_view instance_type);

} // namespace cuvet
