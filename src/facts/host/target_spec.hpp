#pragma once

#include "facts/host/host.hpp"

#include <string_view>
#include <vector>

namespace cuvet {

/// Parses a specification such as "RTX 4090, driver 550", "Ampere" or the output of `nvidia-smi -L`. Returns one host
/// for each distinct GPU, and at least one. Throws Error.
std::vector<Host> parse_target_hosts(std::string_view target_spec);
/// The first of parse_target_hosts().
Host parse_target_spec(std::string_view target_spec);
/// A synthetic host with the GPU `model`, the newest driver that supports it, and any CPU.
Host make_host_with_gpu(const GpuModel& model);

} // namespace cuvet
