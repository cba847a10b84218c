#pragma once

#include "cuvet/report.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"

#include <string>
#include <vector>

namespace cuvet::migration {

struct ListedFile {
  /// Absolute, with symlinks resolved.
  std::string path;
  /// The input directory, or the parent directory of an input file.
  std::string root_directory;
};

/// The regular files under the input paths.
struct FileListing {
  std::vector<ListedFile> files;
  std::vector<std::string> root_directories;
  /// Left over from an interrupted write.
  std::vector<std::string> temporary_files;
  /// The paths that were skipped or unreadable.
  std::vector<Finding> findings;
};

/// Follows no symlink below `paths`. Skips hidden directories, installed packages and copies of toolkit headers.
FileListing list_input_files(const FileSystem& files, const std::vector<std::string>& paths);

bool is_source_file(std::string_view path);
/// Whether the file is a copy of a toolkit's cuda.h.
bool is_toolkit_header(std::string_view path, std::string_view content);

} // namespace cuvet::migration
