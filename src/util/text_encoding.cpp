#include "util/text_encoding.hpp"

#include "util/error.hpp"

#include <utf8.h>

#include <iterator>

namespace cuvet {

std::string_view strip_utf8_bom(std::string_view text) {
  return text.starts_with(k_utf8_bom) ? text.substr(k_utf8_bom.size()) : text;
}

bool has_utf16_bom(std::string_view bytes) {
  return bytes.starts_with(k_utf16_little_endian_bom) || bytes.starts_with(k_utf16_big_endian_bom);
}

std::string decode_utf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) {
    throw Error("invalid UTF-16: the size, {} bytes, is odd", bytes.size());
  }
  const size_t high_byte_index = bytes.starts_with(k_utf16_big_endian_bom) ? 0 : 1;
  std::u16string code_units;
  for (size_t offset = 2; offset < bytes.size(); offset += 2) {
    const auto high_byte = static_cast<uint8_t>(bytes[offset + high_byte_index]);
    const auto low_byte = static_cast<uint8_t>(bytes[offset + 1 - high_byte_index]);
    code_units += static_cast<char16_t>(high_byte << 8 | low_byte);
  }
  return convert_utf16_to_utf8(code_units);
}

std::string convert_utf16_to_utf8(std::u16string_view code_units) {
  std::string text;
  try {
    utf8::utf16to8(code_units.begin(), code_units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    throw Error("invalid UTF-16: unpaired surrogate");
  }
  return text;
}

} // namespace cuvet
