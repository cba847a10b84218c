#pragma once

#include <string>
#include <string_view>

namespace cuvet {

inline constexpr std::string_view k_utf8_bom = "\xEF\xBB\xBF";
inline constexpr std::string_view k_utf16_little_endian_bom = "\xFF\xFE";
inline constexpr std::string_view k_utf16_big_endian_bom = "\xFE\xFF";

/// `text` without a leading UTF-8 byte order mark.
std::string_view strip_utf8_bom(std::string_view text);
bool has_utf16_bom(std::string_view bytes);
/// Converts `bytes`, which start with a UTF-16 byte order mark, to UTF-8 without one. Throws Error if they are invalid.
std::string decode_utf16(std::string_view bytes);
/// Throws Error on an unpaired surrogate.
std::string convert_utf16_to_utf8(std::u16string_view code_units);

} // namespace cuvet
