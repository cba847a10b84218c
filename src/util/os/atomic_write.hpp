#pragma once

// All writes to the user's files. Content goes to a temporary file in the destination directory, which is then renamed,
// so a full disk or a kill corrupts nothing, and no reader sees a partial file.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

struct FileReplacement {
  std::string path;
  std::string_view content;
  /// The content that the file must still have. nullopt if the file must not exist.
  std::optional<std::string_view> expected_content;
  /// The file from which to copy the owner, mode and extended attributes. Defaults to `path`.
  std::string reference_path = {};
};

// replace_file and replace_files throw Error.

/// Atomically creates or replaces a regular file. Writes directly if `path` is a symlink or a device.
void replace_file(const std::string& path, std::string_view content);
/// Replaces all files or none, in the order of `replacements`.
void replace_files(const std::vector<FileReplacement>& replacements);

/// Whether `path` names a temporary file of replace_file or replace_files.
bool is_temporary_file(std::string_view path);
/// Removes the temporary file at `path`, unless the process that wrote it is still running.
void remove_stale_temporary_file(const std::string& path);

/// A directory that only the current user can access. The destructor removes it recursively.
class TemporaryDirectory {
public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& get_path() const { return m_path; }
  /// Creates missing parent directories. `name` must start with a slash.
  void add_file(const std::string& name, std::string_view content) const;

private:
  std::string m_path;
};

} // namespace cuvet
