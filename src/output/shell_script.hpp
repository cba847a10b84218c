#pragma once

#include <string>
#include <string_view>

namespace cuvet {

/// One word for fish. Unlike a POSIX shell, fish treats a backslash between single quotes as an escape.
std::string quote_fish_argument(std::string_view text);

} // namespace cuvet
