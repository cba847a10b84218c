#pragma once

#include "util/fs/file_system.hpp"

namespace cuvet {

/// Supplies the content of a demand-paged mapping. Its functions run in the fault handler of whichever thread reads the
/// mapping, so they must not take a lock that a thread can hold while it reads one.
class PageSource {
public:
  virtual ~PageSource() = default;

  /// Fills `buffer` with the bytes at `offset`. May be called again for the same range. Throws Error.
  virtual void read_range(uint64_t offset, std::span<char> buffer) const = 0;
  /// A memory access cannot throw. When it fails it reads zeros, and the source must invalidate whatever was computed.
  virtual void record_failure(std::string_view cause) const = 0;
};

/// Maps `size` bytes that are read from `source` in chunks, when they are first accessed. `chunk_size` is a power of
/// two that is rounded up to 64 KiB. All mappings of the process together keep at most 96 MiB resident. Throws Error.
///
/// A system call does not fault a chunk in, and fails with EFAULT: copy the bytes first.
MappedFile map_on_demand(std::shared_ptr<const PageSource> source, uint64_t size, size_t chunk_size);

} // namespace cuvet
