// Legacy code may not compile, its headers may be missing, and its macros need edits too, so it is tokenized without
// preprocessing. Bytes above 127 count as identifier characters, which supports every superset of ASCII.

#include "analysis/migrate/source/lexer.hpp"

#include "util/strings.hpp"
#include "util/text_encoding.hpp"

#include <algorithm>
#include <array>

namespace cuvet::migration {
namespace {

bool is_identifier_byte(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || c == '$' || static_cast<uint8_t>(c) > 127;
}
bool is_horizontal_whitespace(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }

size_t measure_newline(std::string_view text, size_t offset) {
  if (offset >= text.size() || (text[offset] != '\n' && text[offset] != '\r')) {
    return 0;
  }
  return text.substr(offset).starts_with("\r\n") ? 2 : 1;
}

size_t skip_while(std::string_view text, size_t offset, bool (*predicate)(char)) {
  while (offset < text.size() && predicate(text[offset])) {
    ++offset;
  }
  return offset;
}

// Compilers allow whitespace between the backslash and the newline.
size_t measure_line_splice(std::string_view text, size_t offset) {
  if (text[offset] != '\\') {
    return 0;
  }
  const size_t end = skip_while(text, offset + 1, is_horizontal_whitespace);
  const size_t newline_length = measure_newline(text, end);
  return newline_length == 0 ? 0 : end + newline_length - offset;
}

size_t measure_line_comment(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size() && text[offset] != '\n' && text[offset] != '\r') {
    offset += std::max<size_t>(1, measure_line_splice(text, offset));
  }
  return offset;
}

// An unterminated literal, such as an apostrophe in "#error", extends to the end of the line.
size_t measure_quoted_literal(std::string_view text) {
  size_t offset = 1;
  while (offset < text.size() && text[offset] != text[0] && measure_newline(text, offset) == 0) {
    offset += text[offset] == '\\' ? std::max<size_t>(2, measure_line_splice(text, offset)) : 1;
  }
  const bool is_terminated = offset < text.size() && text[offset] == text[0];
  return is_terminated ? offset + 1 : std::min(text.size(), offset);
}

size_t measure_through_delimiter(std::string_view text, std::string_view delimiter, size_t start_offset) {
  const size_t offset = text.find(delimiter, start_offset);
  return offset == std::string_view::npos ? text.size() : offset + delimiter.size();
}

size_t measure_number_literal(std::string_view text) {
  size_t offset = 1;
  for (; offset < text.size(); ++offset) {
    const bool is_sign = (text[offset] == '+' || text[offset] == '-') && contains("eEpP", text.substr(offset - 1, 1));
    const bool is_separator = text[offset] == '\'' && offset + 1 < text.size() && is_identifier_byte(text[offset + 1]);
    if (!is_identifier_byte(text[offset]) && text[offset] != '.' && !is_sign && !is_separator) {
      break;
    }
  }
  return offset;
}

Lexeme lex_identifier_or_raw_string(std::string_view text) {
  constexpr size_t k_max_delimiter_length = 16;
  const size_t length = skip_while(text, 0, is_identifier_byte);
  if (length <= 3 && text[length - 1] == 'R' && text.substr(length).starts_with('"')) {
    const std::string_view opening = text.substr(length + 1, k_max_delimiter_length + 1);
    if (const size_t delimiter_length = opening.find('('); delimiter_length != std::string_view::npos) {
      return {TokenKind::literal,
              measure_through_delimiter(text, ")" + std::string(opening.substr(0, delimiter_length)) + '"',
                                        length + delimiter_length)};
    }
  }
  return {TokenKind::identifier, length};
}

size_t measure_punctuator(std::string_view text) {
  using namespace std::string_view_literals;
  static constexpr std::array k_punctuators = {
      "<<<"sv, ">>>"sv, "<<="sv, ">>="sv, "..."sv, "::"sv, "->"sv, "##"sv, "&&"sv, "||"sv, "++"sv, "--"sv, "<<"sv,
      ">>"sv,  "<="sv,  ">="sv,  "=="sv,  "!="sv,  "+="sv, "-="sv, "*="sv, "/="sv, "%="sv, "&="sv, "|="sv, "^="sv};
  if (text.size() > 1 && (text[1] == text[0] || text[1] == '=' || text[1] == '>')) {
    for (const std::string_view punctuator : k_punctuators) {
      if (text.starts_with(punctuator)) {
        return punctuator.size();
      }
    }
  }
  return 1;
}

} // namespace

Lexeme lex_token(std::string_view text) {
  if (text.empty()) {
    return {};
  }
  const char first_byte = text[0];
  if (is_horizontal_whitespace(first_byte)) {
    return {TokenKind::whitespace, skip_while(text, 0, is_horizontal_whitespace)};
  }
  if (is_digit(first_byte) || (first_byte == '.' && text.size() > 1 && is_digit(text[1]))) {
    return {TokenKind::number, measure_number_literal(text)};
  }
  if (is_identifier_byte(first_byte)) {
    if (text.starts_with(k_utf8_bom)) {
      return {TokenKind::whitespace, k_utf8_bom.size()};
    }
    return lex_identifier_or_raw_string(text);
  }
  if (const size_t length = measure_newline(text, 0); length != 0) {
    return {TokenKind::newline, length};
  }
  if (const size_t length = measure_line_splice(text, 0); length != 0) {
    return {TokenKind::whitespace, length};
  }
  if (first_byte == '"' || first_byte == '\'') {
    return {TokenKind::literal, measure_quoted_literal(text)};
  }
  if (text.starts_with("//")) {
    return {TokenKind::whitespace, measure_line_comment(text)};
  }
  if (text.starts_with("/*")) {
    return {TokenKind::whitespace, measure_through_delimiter(text, "*/", 2)};
  }
  return {TokenKind::punctuator, measure_punctuator(text)};
}

} // namespace cuvet::migration
