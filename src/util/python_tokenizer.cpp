#include "util/python_tokenizer.hpp"

#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cuvet {
namespace {

class PythonTokenizer {
public:
  explicit PythonTokenizer(std::string_view source) : m_source(source) {}

  std::vector<PythonLine> tokenize() && {
    while (m_offset < m_source.size()) {
      const char c = m_source[m_offset];
      if (c == '#') {
        m_offset = std::min(m_source.size(), m_source.find('\n', m_offset));
      } else if (c == '\n' && m_open_bracket_offsets.empty()) {
        m_is_line_start = true;
        m_line_start_offset = ++m_offset;
      } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\f') {
        ++m_offset;
      } else if (is_next("\\\n") || is_next("\\\r\n")) {
        skip_escape_sequence();
      } else {
        if (std::exchange(m_is_line_start, false)) {
          m_lines.push_back({m_offset - m_line_start_offset, {}});
        }
        m_lines.back().tokens.push_back(scan_token());
      }
    }
    if (!m_open_bracket_offsets.empty()) {
      const size_t offset = m_open_bracket_offsets.back();
      throw PythonTokenError(offset, format("'{}' is not closed", m_source[offset]));
    }
    return std::move(m_lines);
  }

private:
  using Kind = PythonToken::Kind;

  static bool is_identifier_character(char c) {
    return is_letter(c) || is_digit(c) || c == '_' || static_cast<uint8_t>(c) >= 0x80;
  }

  char peek() const { return m_offset < m_source.size() ? m_source[m_offset] : '\0'; }
  bool is_next(std::string_view text) const {
    return m_offset < m_source.size() && m_source.substr(m_offset).starts_with(text);
  }
  void skip_escape_sequence() { m_offset += is_next("\\\r\n") ? 3U : 2U; }
  PythonToken make_token(Kind kind, size_t begin) const {
    return {kind, m_source.substr(begin, m_offset - begin), begin};
  }

  PythonToken scan_token() {
    const size_t begin = m_offset;
    const bool is_number = is_digit(peek());
    while (is_identifier_character(peek()) || (is_number && peek() == '.')) {
      ++m_offset;
    }
    const std::string_view word = m_source.substr(begin, m_offset - begin);
    if ((peek() == '"' || peek() == '\'') && word.find_first_not_of("rbfuRBFU") == std::string_view::npos) {
      return scan_string_literal(word);
    }
    if (word.empty()) {
      return scan_punctuator();
    }
    return make_token(is_number ? Kind::number : Kind::identifier, begin);
  }

  PythonToken scan_punctuator() {
    static constexpr auto k_two_character_operators = std::to_array<std::string_view>(
        {"==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "|=", ":=", "**", "//", "<<", ">>", "->"});
    constexpr std::string_view k_opening_brackets = "([{";
    constexpr std::string_view k_closing_brackets = ")]}";
    const size_t begin = m_offset;
    const char c = peek();
    if (k_opening_brackets.find(c) != std::string_view::npos) {
      m_open_bracket_offsets.push_back(begin);
    } else if (const size_t index = k_closing_brackets.find(c); index != std::string_view::npos) {
      if (m_open_bracket_offsets.empty() || m_source[m_open_bracket_offsets.back()] != k_opening_brackets[index]) {
        throw PythonTokenError(begin, format("unmatched '{}'", c));
      }
      m_open_bracket_offsets.pop_back();
    }
    m_offset += contains_value(k_two_character_operators, m_source.substr(begin, 2)) ? 2U : 1U;
    return make_token(Kind::punctuator, begin);
  }

  PythonToken scan_string_literal(std::string_view prefix) {
    const size_t quote_offset = m_offset;
    const bool is_triple_quoted = is_next("'''") || is_next(R"(""")");
    const std::string_view quote = m_source.substr(quote_offset, is_triple_quoted ? 3 : 1);
    m_offset += quote.size();
    while (!is_next(quote)) {
      if (m_offset >= m_source.size() || (peek() == '\n' && !is_triple_quoted)) {
        throw PythonTokenError(quote_offset, "unterminated string literal");
      }
      // A backslash escapes the quote in a raw string too.
      if (peek() == '\\') {
        skip_escape_sequence();
      } else {
        ++m_offset;
      }
    }
    const bool is_formatted = prefix.find_first_of("fF") != std::string_view::npos;
    PythonToken token = make_token(is_formatted ? Kind::formatted_string : Kind::string, quote_offset + quote.size());
    token.is_raw = prefix.find_first_of("rR") != std::string_view::npos;
    m_offset += quote.size();
    return token;
  }

  std::string_view m_source;
  size_t m_offset = 0;
  size_t m_line_start_offset = 0;
  bool m_is_line_start = true;
  std::vector<size_t> m_open_bracket_offsets;
  std::vector<PythonLine> m_lines;
};

} // namespace

std::vector<PythonLine> tokenize_python(std::string_view source) { return PythonTokenizer(source).tokenize(); }

} // namespace cuvet
