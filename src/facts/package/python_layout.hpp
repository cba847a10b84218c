#pragma once

#include "util/fs/file_system.hpp"
#include "util/os/process.hpp"

namespace cuvet {

/// The package search path of one Python, computed from files as its `site` module would.
struct PythonLayout {
  /// The root of a virtual or conda environment; otherwise empty.
  std::string prefix;
  /// Empty if no interpreter was found.
  std::string interpreter_path;
  /// In the order of sys.path.
  std::vector<std::string> site_directories;
  /// The subset of `site_directories` that comes from PYTHONPATH.
  std::vector<std::string> pythonpath_directories;
  bool is_conda = false;
};

/// Whether a directory with these `entries` is a virtual or conda environment.
bool is_environment_prefix(const std::vector<DirectoryEntry>& entries);
/// Whether a directory with these `entries` directly contains installed packages.
bool is_site_directory(const std::vector<DirectoryEntry>& entries);
/// nullopt unless `path` is an environment, a site directory or an interpreter.
std::optional<PythonLayout> find_python_layout(const FileSystem& files, const std::string& path,
                                               const Environment& environment);
/// The .dist-info directories in the site directories of `layout`, followed by conda's records.
std::vector<std::string> list_package_records(const FileSystem& files, const PythonLayout& layout);

} // namespace cuvet
