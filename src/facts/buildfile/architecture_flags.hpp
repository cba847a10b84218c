#pragma once

#include "facts/buildfile/tracked_string.hpp"

namespace cuvet::project {

/// The -gencode flag for a `number` such as "80". `kind` is "sm" or "compute". `cause` is the origin of the option
/// text.
TrackedString make_gencode_flag(const TrackedString& number, std::string_view kind, SourceOffset cause);
/// The nvcc flags for a TORCH_CUDA_ARCH_LIST. `list` is null if the variable is not set.
TrackedStrings make_torch_architecture_flags(const TrackedString* list, SourceOffset cause);

} // namespace cuvet::project
