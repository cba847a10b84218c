#pragma once

#include "util/bytes.hpp"

namespace cuvet {

/// Also true for a Singularity 2 image, which is a launch line followed by SquashFS.
bool has_sif_magic(std::string_view head);
/// The primary system partition, a slice of `file`. Throws Error unless it is SquashFS and is the whole root.
Bytes find_sif_root_partition(Bytes file);

} // namespace cuvet
