#pragma once

#include "util/fs/file_system.hpp"

#include <algorithm>
#include <array>

namespace cuvet {

/// Reads headers that are far apart in a file through a small buffer, which avoids a page fault for each.
class HeaderReader {
public:
  static constexpr size_t k_prefix_size = 256;

  explicit HeaderReader(MappedFile file) : m_file(std::move(file)) {}

  Bytes get_file_bytes() const { return m_file.bytes; }

  /// Returns at least the first k_prefix_size bytes of `slice`, or all of a shorter one. Valid until the next call.
  Bytes read_prefix(Bytes slice) {
    if (!m_file.read_at) {
      return slice;
    }
    const uint64_t offset = get_file_bytes().get_slice_offset(slice);
    const uint64_t prefix_size = std::min<uint64_t>(slice.size(), k_prefix_size);
    if (offset < m_buffer_offset || offset + prefix_size > m_buffer_offset + m_buffered_size) {
      m_buffer_offset = offset;
      m_buffered_size = m_file.read_at(offset, m_buffer);
    }
    return Bytes({m_buffer.data(), m_buffered_size}).slice(offset - m_buffer_offset, prefix_size);
  }

private:
  MappedFile m_file;
  std::array<char, 2 * k_prefix_size> m_buffer{};
  uint64_t m_buffer_offset = 0;
  size_t m_buffered_size = 0;
};

} // namespace cuvet
