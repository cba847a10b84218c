#pragma once

#include "util/version.hpp"

#include <optional>
#include <string_view>

namespace cuvet {

/// Parses a CUDA version as users write it: "12", "12.4.131", "v12.4", "CUDA 12.4", "cuda-12.4" or "cuda/12.4".
std::optional<Version> try_parse_cuda_version(std::string_view text);
/// Like try_parse_cuda_version, but throws Error if `text` is not a CUDA version.
Version parse_cuda_version(std::string_view text);
/// Whether `version` starts with the components of `prefix`: 12.4.131 matches 12 and 12.4, but not 12.40.
bool matches_version_prefix(Version version, Version prefix);

} // namespace cuvet
