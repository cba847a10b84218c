#pragma once

#include "util/bytes.hpp"

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace cuvet {

enum class FileType : uint8_t { regular, directory, symlink, special };

enum class AccessMode : uint8_t { read, read_write };

/// Identifies a file: all of its hard links have the same ID.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  auto operator<=>(const FileId&) const = default;
};

struct FileStatus {
  FileType type = FileType::regular;
  FileId id;
  uint64_t size = 0;
  /// In seconds since the Unix epoch.
  int64_t modification_time = 0;
  /// The major and minor numbers of a character device.
  std::optional<std::pair<int, int>> device_numbers;
  /// The POSIX permission bits, with set-user-ID and set-group-ID. Nothing if the source does not record them.
  std::optional<uint16_t> mode;

  bool has_execute_permission() const { return (mode.value_or(0) & 0111) != 0; }
};

struct DirectoryEntry {
  std::string name;
  FileType type = FileType::regular;
};

/// A file's content, valid while any copy of this object exists.
struct MappedFile {
  Bytes bytes;
  std::shared_ptr<const void> owner;
  /// Copies from `offset` without touching the mapping, and returns the byte count. Set only for AccessPattern::random.
  std::function<size_t(uint64_t offset, std::span<char> buffer)> read_at;
};

/// For small, scattered reads, copying is faster than mapping: each page fault maps many pages, which must be unmapped
/// later. `random` keeps the file open, so do not use it for long-lived mappings.
enum class AccessPattern : uint8_t { sequential, random };

/// The interface for all file access on an examined machine. Read-only and thread-safe.
class FileSystem {
public:
  virtual ~FileSystem() = default;

  /// Follows symlinks. nullopt if `path` does not exist.
  virtual std::optional<FileStatus> get_status(const std::string& path) const = 0;
  virtual bool can_access(const std::string& path, AccessMode mode) const = 0;
  /// nullopt if `path` is not a symlink.
  virtual std::optional<std::string> read_symlink(const std::string& path) const = 0;
  virtual std::string get_current_directory() const = 0;

  // These functions throw Error with the cause only; the caller adds the path. None blocks on a FIFO or device.

  /// Sorted by name.
  virtual std::vector<DirectoryEntry> list(const std::string& directory) const = 0;
  /// The first `max_size` bytes. Also reads files in /proc and /sys, which report no size.
  virtual std::string read(const std::string& path, size_t max_size) const = 0;
  virtual MappedFile map(const std::string& path, AccessPattern access_pattern) const = 0;

  bool exists(const std::string& path) const { return get_status(path).has_value(); }
  bool is_directory(const std::string& path) const {
    return get_status(path).value_or(FileStatus()).type == FileType::directory;
  }
  /// The absolute path without symlinks, "." or "..". nullopt for a symlink loop.
  std::optional<std::string> resolve_real_path(const std::string& path) const;
  /// The *_or_empty functions return an empty value instead of throwing, for optional files.
  std::string read_or_empty(const std::string& path, size_t max_size = 65536) const;
  MappedFile map_or_empty(const std::string& path) const;
  std::vector<DirectoryEntry> list_or_empty(const std::string& directory) const;
  /// The existing paths that a shell pattern (`*`, `?`, `[]`) matches. A relative `pattern` starts at `base_directory`,
  /// and gives relative paths. Pass a path that becomes part of a pattern through escape_glob.
  std::vector<std::string> expand_glob(std::string_view pattern, std::string_view base_directory = "") const;
};

std::unique_ptr<FileSystem> make_real_file_system();
/// Presents `root` as "/". No symlink or ".." can escape it.
std::unique_ptr<FileSystem> make_rooted_file_system(std::shared_ptr<const FileSystem> outer, const std::string& root);
/// Mounts `inner` as a directory that replaces the file at `path`. No symlink or ".." can escape it.
std::unique_ptr<FileSystem> make_mounted_file_system(std::shared_ptr<const FileSystem> outer, const std::string& path,
                                                     std::shared_ptr<const FileSystem> inner);

std::string make_absolute_path(const FileSystem& files, std::string_view path);

} // namespace cuvet
