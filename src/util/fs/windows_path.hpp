#pragma once

#include "util/fs/file_system.hpp"

namespace cuvet {

/// Like resolve_path_from, but accepts backslashes, names in any letter case, and a drive that is mounted in `files`.
/// Empty for a drive that is not mounted.
std::string resolve_windows_path(const FileSystem& files, std::string_view directory, std::string_view path);

} // namespace cuvet
