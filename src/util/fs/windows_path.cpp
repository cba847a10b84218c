#include "util/fs/windows_path.hpp"

#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::string resolve_entry_ignoring_case(const FileSystem& files, const std::string& directory, std::string_view name) {
  std::string exact_path = resolve_path_from(directory, name);
  if (files.exists(exact_path) || !files.is_directory(directory)) {
    return exact_path;
  }
  const auto entries = files.list_or_empty(directory);
  const auto* matching_entry =
      find_first(entries, [&](const DirectoryEntry& entry) { return to_lowercase(entry.name) == to_lowercase(name); });
  return matching_entry != nullptr ? resolve_path_from(directory, matching_entry->name) : exact_path;
}

// Tries the mount points of WSL, MSYS2 and Cygwin, then whether the root is a copy of drive C. Empty if not found.
std::string find_drive_mount_point(const FileSystem& files, char drive) {
  const std::string letter = to_lowercase({&drive, 1});
  for (const std::string& mount_point :
       {resolve_entry_ignoring_case(files, "/mnt", letter), resolve_entry_ignoring_case(files, "/", letter),
        resolve_entry_ignoring_case(files, "/", letter + ":"), "/cygdrive/" + letter}) {
    if (files.is_directory(mount_point)) {
      return mount_point;
    }
  }
  return letter == "c" && files.exists(resolve_entry_ignoring_case(files, "/", "Program Files")) ? "/" : "";
}

} // namespace

std::string resolve_windows_path(const FileSystem& files, std::string_view directory, std::string_view path) {
  std::string resolved_path(path.starts_with('/') ? "/" : directory);
  if (has_drive_letter(path)) {
    resolved_path = find_drive_mount_point(files, path[0]);
    path.remove_prefix(2);
  }
  if (resolved_path.empty()) {
    return {};
  }
  for (const std::string_view name : split_nonempty(path, "/\\")) {
    resolved_path = resolve_entry_ignoring_case(files, resolved_path, name);
  }
  return resolved_path;
}

} // namespace cuvet
