#pragma once

#include "util/fs/file_system.hpp"

namespace cuvet {

/// Presents `lower` as it would be after `upper` was extracted into "/". The directories of `lower`, and its symlinks
/// to directories, are kept. Relative paths refer to `lower` only.
std::unique_ptr<FileSystem> make_overlay_file_system(std::shared_ptr<const FileSystem> lower,
                                                     std::shared_ptr<const FileSystem> upper);

} // namespace cuvet
