#pragma once

#include "util/fs/archive_members.hpp"

namespace cuvet {

/// A data block or a fragment block, as it is stored in the image.
struct SquashfsBlock {
  uint64_t offset = 0;
  /// 0 for a sparse block.
  uint32_t stored_size = 0;
  bool is_compressed = false;

  auto operator<=>(const SquashfsBlock&) const = default;
};

/// Block `i` holds the bytes of a file from `i` times the block size. The last may be a fragment block.
struct SquashfsFileLayout {
  std::vector<SquashfsBlock> blocks;
  /// The offset of the file's tail in its last block, if that is a fragment block.
  std::optional<uint32_t> fragment_offset;
};

/// The tables of a SquashFS image. Thread-safe. Its functions throw Error.
class SquashfsMetadata {
public:
  explicit SquashfsMetadata(const MappedFile& image);
  SquashfsMetadata(const SquashfsMetadata&) = delete;
  SquashfsMetadata& operator=(const SquashfsMetadata&) = delete;
  ~SquashfsMetadata();

  uint32_t get_block_size() const;
  /// Every entry, after its parent directory. The `offset` of a regular file is its inode reference.
  std::vector<ArchiveEntry> list_entries(ExtractionQuota& quota) const;
  /// The blocks that hold the first `prefix_size` bytes of a regular file.
  SquashfsFileLayout read_layout(uint64_t inode_reference, uint64_t prefix_size) const;
  /// The uncompressed size, or nullopt if `input` is corrupt or `output` is too small.
  std::optional<size_t> decompress_block(std::span<char> input, std::span<char> output) const;

private:
  class Tables;
  std::unique_ptr<Tables> m_tables;
};

/// Fills `buffer` from `offset`, without touching the mapping if `file` allows that. Throws Error.
void copy_file_bytes(const MappedFile& file, uint64_t offset, std::span<char> buffer);

} // namespace cuvet
