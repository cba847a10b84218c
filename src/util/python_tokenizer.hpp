#pragma once

// Splits Python source into logical lines of tokens. Comments, blank lines and line continuations are dropped.

#include "util/error.hpp"

#include <cstdint>
#include <string_view>
#include <vector>

namespace cuvet {

struct PythonToken {
  /// Keywords are identifiers.
  enum class Kind : uint8_t { identifier, number, string, formatted_string, punctuator };

  Kind kind = Kind::punctuator;
  /// A view into the source. For a string literal, the text between the quotes, with escape sequences not decoded.
  std::string_view text;
  /// The byte offset of `text` in the source.
  size_t offset = 0;
  /// A string literal with the prefix `r`.
  bool is_raw = false;
};

/// A logical line, which spans several physical lines inside brackets or after a backslash.
struct PythonLine {
  /// The number of whitespace characters before the first token.
  size_t indent = 0;
  /// Never empty.
  std::vector<PythonToken> tokens;
};

class PythonTokenError : public Error {
public:
  PythonTokenError(size_t error_offset, std::string_view message) : Error("{}", message), offset(error_offset) {}

  /// The byte offset of the bracket or opening quote in the source.
  size_t offset;
};

/// `source` has LF or CRLF line endings and no byte-order mark, and must outlive the result.
/// Throws PythonTokenError for an unterminated string literal or an unmatched bracket.
std::vector<PythonLine> tokenize_python(std::string_view source);

} // namespace cuvet
