#pragma once

#include "analysis/check/scenario/coverage.hpp"

namespace cuvet {

/// Whether `module` was built for specific GPUs, so that the program would not launch its kernels on others.
bool is_arch_specific_module(const UnloadableModule& module);
/// Whether every architecture in `images` is architecture- or family-specific, such as sm_90a.
bool has_only_suffixed_targets(const std::vector<FatbinEntry>& images);

} // namespace cuvet
