#include "facts/buildfile/cmake/cmake_syntax.hpp"

#include "facts/buildfile/lexical.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::project {
namespace {

class CmakeScanner {
public:
  explicit CmakeScanner(const TrackedString& text) : m_text(text) {}

  std::vector<CmakeCommand> scan() {
    std::vector<CmakeCommand> commands;
    for (skip_whitespace_and_comments(); m_offset < m_text.size(); skip_whitespace_and_comments()) {
      const size_t begin = m_offset;
      while (is_word_character(m_text[m_offset])) {
        ++m_offset;
      }
      CmakeCommand command{to_lowercase(m_text.str().substr(begin, m_offset - begin)), m_text.get_origin(begin)};
      skip_whitespace_and_comments();
      if (command.name.empty() || m_text[m_offset++] != '(') {
        throw SyntaxError(command.origin, "expected a command name followed by '('");
      }
      scan_arguments(command);
      commands.push_back(std::move(command));
    }
    return commands;
  }

private:
  // [[text]], [=[text]=] and so on.
  std::optional<TrackedString> try_scan_brackets() {
    const size_t second_bracket = m_text[m_offset] == '[' ? m_text.str().find_first_not_of('=', m_offset + 1) : k_npos;
    if (m_text[second_bracket] != '[') {
      return std::nullopt;
    }
    const std::string closing_bracket = "]" + std::string(second_bracket - m_offset - 1, '=') + "]";
    const size_t end = m_text.str().find(closing_bracket, second_bracket);
    if (end == k_npos) {
      throw SyntaxError(m_text.get_origin(m_offset), "unterminated bracket argument or bracket comment");
    }
    m_offset = end + closing_bracket.size();
    return m_text.slice(second_bracket + 1, end - second_bracket - 1);
  }

  void skip_whitespace_and_comments() {
    while (true) {
      m_offset = std::min(m_text.size(), m_text.str().find_first_not_of(k_whitespace, m_offset));
      if (m_text[m_offset] != '#') {
        return;
      }
      ++m_offset;
      if (!try_scan_brackets()) {
        m_offset = m_text.str().find('\n', m_offset);
      }
    }
  }

  void skip_quoted() {
    const SourceOffset origin = m_text.get_origin(m_offset);
    for (++m_offset; m_text[m_offset] != '"'; m_offset += m_text[m_offset] == '\\' ? 2 : 1) {
      if (m_offset >= m_text.size()) {
        throw SyntaxError(origin, "unterminated quoted argument");
      }
    }
    ++m_offset;
  }

  void skip_unquoted() {
    while (m_offset < m_text.size() && !is_character_in(m_text[m_offset], " \t\r\n()#")) {
      if (m_text[m_offset] == '"') {
        skip_quoted();
      } else {
        m_offset += m_text[m_offset] == '\\' ? 2 : 1;
      }
    }
  }

  void scan_arguments(CmakeCommand& command) {
    int depth = 1;
    while (true) {
      skip_whitespace_and_comments();
      const size_t begin = m_offset;
      const char c = m_text[m_offset];
      if (m_offset >= m_text.size()) {
        throw SyntaxError(command.origin, format("missing ')' after the arguments of {}", command.name));
      }
      if (c == '(' || c == ')') {
        ++m_offset;
        depth += c == '(' ? 1 : -1;
        if (depth == 0) {
          return;
        }
        command.arguments.push_back({m_text.slice(begin, 1)});
      } else if (c == '"') {
        skip_quoted();
        command.arguments.push_back({.text = m_text.slice(begin + 1, m_offset - begin - 2), .is_quoted = true});
      } else if (auto text = try_scan_brackets()) {
        command.arguments.push_back({.text = std::move(*text), .is_quoted = true, .is_literal = true});
      } else {
        skip_unquoted();
        command.arguments.push_back({m_text.slice(begin, m_offset - begin)});
      }
    }
  }

  const TrackedString& m_text;
  size_t m_offset = 0;
};

// Sets `end_index` of each command that opens a block or a branch.
void match_cmake_blocks(std::vector<CmakeCommand>& commands) {
  static constexpr auto k_block_commands =
      std::to_array<std::string_view>({"if", "foreach", "while", "function", "macro", "block"});
  std::vector<size_t> open_indices;
  for (size_t i = 0; i < commands.size(); ++i) {
    const std::string& name = commands[i].name;
    const bool is_else_branch = name == "else" || name == "elseif";
    if (is_else_branch || (name.starts_with("end") && contains_value(k_block_commands, name.substr(3)))) {
      const std::string opener = open_indices.empty() ? "" : commands[open_indices.back()].name;
      if ((opener.starts_with("else") ? "if" : opener) != (is_else_branch ? "if" : name.substr(3))) {
        throw SyntaxError(commands[i].origin, format("{}() has no matching opening command", name));
      }
      commands[open_indices.back()].end_index = i;
      open_indices.pop_back();
    }
    if (is_else_branch || contains_value(k_block_commands, name)) {
      open_indices.push_back(i);
    }
  }
  if (!open_indices.empty()) {
    throw SyntaxError(commands[open_indices.back()].origin,
                      format("{}() has no matching end command", commands[open_indices.back()].name));
  }
}

} // namespace

std::vector<CmakeCommand> parse_cmake(const TrackedString& text) {
  auto commands = CmakeScanner(text).scan();
  match_cmake_blocks(commands);
  return commands;
}

bool is_false_constant(std::string_view value) {
  return is_one_of(to_lowercase(value), {"", "0", "off", "no", "false", "n", "ignore", "notfound"}) ||
         value.ends_with("-NOTFOUND");
}

} // namespace cuvet::project
