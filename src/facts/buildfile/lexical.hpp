#pragma once

// Lexical helpers for the parsers of all build systems.

#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <initializer_list>
#include <string_view>

namespace cuvet::project {

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> candidates) {
  return contains_value(candidates, word);
}

inline bool is_character_in(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

inline bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

/// The offset of the bracket that closes the ( or { at `opening_offset`, or npos. Only that kind of bracket nests.
inline size_t find_closing_bracket(std::string_view text, size_t opening_offset) {
  const char opening = text[opening_offset];
  const char closing = opening == '(' ? ')' : '}';
  int depth = 0;
  for (size_t offset = opening_offset; offset < text.size(); ++offset) {
    if (text[offset] == opening) {
      ++depth;
    } else if (text[offset] == closing && --depth == 0) {
      return offset;
    }
  }
  return std::string_view::npos;
}

} // namespace cuvet::project
