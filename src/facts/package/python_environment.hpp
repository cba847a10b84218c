#pragma once

#include "facts/package/distribution.hpp"
#include "facts/package/python_layout.hpp"

#include <map>

namespace cuvet {

/// A path that several distributions installed with different content.
struct FileConflict {
  std::string path;
  FileId file_id;
  std::vector<const Distribution*> distributions;
  /// The distribution whose copy is on disk; null if the recorded sizes do not identify it.
  const Distribution* effective_owner = nullptr;
};

/// The packages installed for one Python, or those that one wheel or conda package would install. Do not copy it: the
/// members point into `distributions`.
struct PythonEnvironment {
  PythonLayout layout;
  /// False for a wheel or a conda package, whose requirements are assumed to be satisfied.
  bool is_installed = true;
  std::vector<Distribution> distributions;
  std::map<FileId, const Distribution*> owners_by_file_id;
  std::vector<FileConflict> file_conflicts;

  static std::unique_ptr<PythonEnvironment> read(const FileSystem& files, PythonLayout layout);
  /// Null unless `directory` contains exactly one extracted wheel or conda package.
  static std::unique_ptr<PythonEnvironment> read_package(const FileSystem& files, const std::string& directory);

  /// The distribution that Python would import, or null.
  const Distribution* find_by_name(std::string_view name) const;
  /// Null if no distribution installed the file.
  const Distribution* find_owner(std::string_view path, const std::optional<FileStatus>& file_status) const;
};

} // namespace cuvet
