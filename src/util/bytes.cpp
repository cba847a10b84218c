#include "util/bytes.hpp"

#include "util/error.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr size_t k_search_block_size = 64;

// Whether `needle` could start in the k_search_block_size bytes at `block`. Branch-free so that the compiler vectorizes
// it: on executable code and tables, memmem is several times slower for short needles.
bool can_match_in_block(const char* block, std::string_view needle) {
  const size_t middle = needle.size() / 2;
  const size_t last = needle.size() - 1;
  uint8_t has_match = 0;
  for (size_t i = 0; i < k_search_block_size; ++i) {
    has_match |= static_cast<uint8_t>(static_cast<uint8_t>(block[i] == needle[0]) &
                                      static_cast<uint8_t>(block[i + middle] == needle[middle]) &
                                      static_cast<uint8_t>(block[i + last] == needle[last]));
  }
  return has_match != 0;
}

} // namespace

std::optional<uint64_t> Bytes::find(std::string_view needle, uint64_t start) const {
  for (; contains_range(start, needle.size()); start += k_search_block_size) {
    const std::string_view window = m_data.substr(start, k_search_block_size + needle.size() - 1);
    if (window.size() < k_search_block_size + needle.size() - 1 || can_match_in_block(window.data(), needle)) {
      if (const size_t match_offset = window.find(needle); match_offset != std::string_view::npos) {
        return start + match_offset;
      }
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> Bytes::find_last(std::string_view needle, uint64_t end) const {
  end = needle.size() > size() ? 0 : std::min(end, size() - needle.size() + 1);
  while (end > 0) {
    const uint64_t length = std::min<uint64_t>(end, k_search_block_size);
    end -= length;
    const std::string_view window = m_data.substr(end, length + needle.size() - 1);
    if (length < k_search_block_size || can_match_in_block(window.data(), needle)) {
      if (const size_t match_offset = window.rfind(needle); match_offset != std::string_view::npos) {
        return end + match_offset;
      }
    }
  }
  return std::nullopt;
}

void Bytes::throw_out_of_range(uint64_t offset, uint64_t length) const {
  throw Error("truncated or corrupt: reading {} bytes at offset {} exceeds the size of {} bytes", length, offset,
              size());
}

} // namespace cuvet
