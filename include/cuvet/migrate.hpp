#pragma once

#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct MigrateRequest {
  /// Files and directories.
  std::vector<std::string> paths;
  /// A CUDA version, such as "13.0". Without one, that of the toolkit in use.
  std::optional<std::string> to;
  /// Change the files: all of them, or on any failure none.
  bool write = false;
  /// Compile a copy of the result with nvcc.
  bool verify = false;
};

struct FileChange {
  std::string path;
  /// It is a support header that did not exist.
  bool is_new = false;
  /// The whole file after the changes.
  std::string content;
  /// Unified, with paths as seen from the report's `diff_folder`.
  std::string diff;
  /// The number of edits by each rule.
  std::map<std::string, size_t> rewrites;
  /// Where the old content was kept, if it was written and version control did not have it.
  std::string backup;
};

struct Verification {
  /// Its path and version.
  std::string nvcc;
  /// Numbers of files.
  size_t compiled = 0;
  size_t with_cuda_errors = 0;
  size_t with_other_errors = 0;
};

struct MigrateReport {
  std::string to;
  size_t source_files = 0;
  size_t build_files = 0;
  std::vector<FileChange> changes;
  /// "." unless some path lies outside the working directory.
  std::string diff_folder;
  bool written = false;
  std::optional<Verification> verification;
  /// What requires a manual fix. Lines are those of the files as they now are on disk.
  std::vector<Finding> findings;

  /// Of all files.
  std::string diff() const;
  /// 1 after an error, 2 when an input could not be read or there was none, else 0.
  int exit_status() const;
};

/// Ports old CUDA code to a newer toolkit.
tl::expected<MigrateReport, std::string> migrate(const MigrateRequest& request);

} // namespace cuvet
