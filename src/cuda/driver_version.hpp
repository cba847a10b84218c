#pragma once

#include "util/version.hpp"

namespace cuvet {

constexpr int k_min_driver_major = 100;

/// A larger major version is taken for a mistake, not for a future CUDA release.
int get_newest_plausible_cuda_major();
/// Validates a driver version that a user gave, and converts Windows' numbering (31.0.15.5186 is 551.86). Throws Error.
Version normalize_driver_version(Version version);
/// Validates a CUDA version that a user gave, and drops its patch level. Throws Error.
Version normalize_cuda_version(Version version);

} // namespace cuvet
