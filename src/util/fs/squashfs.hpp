#pragma once

#include "util/fs/archive_members.hpp"

namespace cuvet {

class SquashfsStore;

/// Also true for the big-endian versions before 4.0, so that they are reported.
inline bool has_squashfs_magic(std::string_view head) {
  // A superblock contains zero bytes, unlike text that starts with these letters.
  return (head.starts_with("hsqs") || head.starts_with("sqsh")) && head.find('\0') != std::string_view::npos;
}

/// A SquashFS image, whose blocks are decompressed when they are read.
class SquashfsImage {
public:
  /// The image is the `size` bytes at `offset` in `file`. Reads the directory tree. Throws Error.
  SquashfsImage(const MappedFile& file, uint64_t offset, uint64_t size, std::shared_ptr<ExtractionQuota> quota);

  const std::shared_ptr<const FileSystem>& get_file_system() const { return m_file_system; }
  /// Throws Error if any read has failed. Call it before a result is trusted: a corrupt block of a mapped file reads as
  /// zeros, and the *_or_empty functions discard errors.
  void throw_if_read_failed() const;

private:
  std::shared_ptr<const SquashfsStore> m_store;
  std::shared_ptr<const FileSystem> m_file_system;
};

} // namespace cuvet
