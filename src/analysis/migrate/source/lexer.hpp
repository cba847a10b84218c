#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cuvet::migration {

enum class TokenKind : uint8_t {
  end,
  /// Spaces, tabs, comments and line splices (backslash-newline).
  whitespace,
  newline,
  identifier,
  number,
  /// A string or character literal.
  literal,
  punctuator,
};

struct Lexeme {
  TokenKind kind = TokenKind::end;
  size_t length = 0;
};

/// Returns the first C++ token of `text`. Accepts any bytes; the length is 0 only if `text` is empty.
Lexeme lex_token(std::string_view text);

} // namespace cuvet::migration
