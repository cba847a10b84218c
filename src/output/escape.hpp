#pragma once

#include <string>
#include <string_view>

namespace cuvet {

/// As escape_control_characters, but several times faster for printable ASCII, which nearly all report text is.
std::string to_printable_text(std::string_view text);
/// As to_printable_text, but tabs are kept.
std::string to_printable_code(std::string_view line);

} // namespace cuvet
