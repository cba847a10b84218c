#pragma once

#include "util/bytes.hpp"

#include <cstdint>

namespace cuvet {

/// Reads an unsigned big-endian integer of `size` bytes, at most 8.
inline uint64_t read_big_endian(Bytes bytes, uint64_t offset, uint64_t size) {
  const std::string_view digits = bytes.slice(offset, size).to_string_view();
  uint64_t value = 0;
  for (const char byte : digits) {
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

} // namespace cuvet
