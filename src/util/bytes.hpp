#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace cuvet {

static_assert(std::endian::native == std::endian::little, "integers are read in the host's byte order");

/// A view of untrusted bytes. Every access is bounds-checked, and throws Error when out of range.
class Bytes {
public:
  Bytes() = default;
  explicit Bytes(std::string_view data) : m_data(data) {}

  uint64_t size() const { return m_data.size(); }
  bool empty() const { return m_data.empty(); }
  std::string_view to_string_view() const { return m_data; }
  bool starts_with(std::string_view prefix) const { return m_data.starts_with(prefix); }
  bool contains_range(uint64_t offset, uint64_t length) const { return offset <= size() && length <= size() - offset; }

  Bytes slice(uint64_t offset, uint64_t length) const {
    if (!contains_range(offset, length)) {
      throw_out_of_range(offset, length);
    }
    return Bytes(m_data.substr(offset, length));
  }
  Bytes slice_from(uint64_t offset) const { return slice(offset, offset <= size() ? size() - offset : 0); }

  /// The offset of `subview`, which must be a slice of this view.
  uint64_t get_slice_offset(Bytes subview) const {
    return static_cast<uint64_t>(subview.m_data.data() - m_data.data());
  }

  template <typename T>
  T read(uint64_t offset) const {
    T value{};
    std::memcpy(&value, slice(offset, sizeof(T)).m_data.data(), sizeof(T));
    return value;
  }
  uint8_t read_u8(uint64_t offset) const { return read<uint8_t>(offset); }
  uint16_t read_u16(uint64_t offset) const { return read<uint16_t>(offset); }
  uint32_t read_u32(uint64_t offset) const { return read<uint32_t>(offset); }
  uint64_t read_u64(uint64_t offset) const { return read<uint64_t>(offset); }

  /// The string from `offset` to the next NUL, or to the end of the view.
  std::string_view read_c_string(uint64_t offset) const {
    const std::string_view remaining = slice_from(offset).m_data;
    return remaining.substr(0, remaining.find('\0'));
  }

  /// The offset of the first match at or after `start`.
  std::optional<uint64_t> find(std::string_view needle, uint64_t start = 0) const;
  /// The offset of the last match that starts before `end`.
  std::optional<uint64_t> find_last(std::string_view needle, uint64_t end = UINT64_MAX) const;

private:
  [[noreturn]] void throw_out_of_range(uint64_t offset, uint64_t length) const;

  std::string_view m_data;
};

} // namespace cuvet
