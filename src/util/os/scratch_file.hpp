#pragma once

#include "util/fs/archive_members.hpp"
#include "util/memoize.hpp"
#include "util/os/file_descriptor.hpp"

namespace cuvet {

/// An unlinked file in the temporary directory, created on first use.
class ScratchFile final : public ContentStore {
public:
  /// Reserves `size` bytes and returns their offset. Throws Error if that exceeds the process's file size limit.
  uint64_t reserve(uint64_t size);
  void write(uint64_t offset, std::string_view bytes);
  /// Maps a reserved range, and passes it to `write_content`.
  void fill(uint64_t offset, uint64_t size, const std::function<void(std::span<char>)>& write_content);

  MappedFile map(uint64_t offset, uint64_t size) const override;
  std::string read_prefix(uint64_t offset, uint64_t size, size_t prefix_size) const override;

private:
  int get_fd() const;
  /// A pointer to the byte at `offset`. Destroying the last copy unmaps the range.
  std::shared_ptr<char> map_range(uint64_t offset, uint64_t size, int protection) const;

  mutable Lazy<std::unique_ptr<FileDescriptor>> m_file;
  std::atomic<uint64_t> m_end_offset = 0;
};

} // namespace cuvet
