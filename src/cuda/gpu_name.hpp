#pragma once

#include "cuda/gpu.hpp"

#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

/// Resolves user input such as "rtx4090", "Tesla T4", "sm_90" or "8.6". Throws Error with the candidates if `query` is
/// ambiguous, and with similar names if nothing matches.
GpuModel resolve_gpu_name(std::string_view query);
/// One model for each architecture of a generation such as "Ampere". Empty if `query` is not a generation's name.
std::vector<GpuModel> find_generation_models(std::string_view query);
/// `chip` is a code name as lspci prints it, such as "GA102GL". nullopt unless it has exactly one architecture.
std::optional<Arch> find_arch_by_chip(std::string_view chip);

} // namespace cuvet
