#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace cuvet {

std::string format_type_erased(fmt::string_view pattern, fmt::format_args args);

struct FormatFunction {
  template <typename... Args>
  std::string operator()(fmt::format_string<Args...> pattern, Args&&... args) const {
#if FMT_VERSION >= 100000
    return format_type_erased(pattern.get(), fmt::make_format_args(args...));
#else
    return format_type_erased(pattern, fmt::make_format_args(args...));
#endif
  }
};

/// fmt::format, with fmt's implementation compiled only once. A function object disables argument-dependent lookup, so
/// calls are not ambiguous with std::format.
inline constexpr FormatFunction format;

/// Escapes control characters, unprintable code points and invalid UTF-8, so that `text` is safe for a terminal.
std::string escape_control_characters(std::string_view text);

} // namespace cuvet
