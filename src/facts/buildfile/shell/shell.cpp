#include "facts/buildfile/shell/shell.hpp"

#include "facts/buildfile/lexical.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

class ShellScanner {
public:
  /// If `context` is null, `$` and the operators are ordinary characters.
  ShellScanner(const TrackedString& line, ReaderContext* context, const VariableMap* exported, bool is_windows)
      : m_line(line), m_context(context), m_exported_variables(exported), m_is_windows(is_windows) {}

  std::vector<ShellCommand> scan() && {
    while (m_offset < m_line.size()) {
      const char c = m_line[m_offset];
      if (k_whitespace.find(c) != k_npos || m_line.starts_with("\\\n", m_offset)) {
        ++m_offset;
      } else if (m_context != nullptr && c == '#') {
        m_offset = std::min(m_line.size(), m_line.str().find('\n', m_offset));
      } else if (is_operator(c)) {
        scan_operator();
      } else {
        scan_word();
      }
    }
    return std::move(m_commands);
  }

private:
  bool is_operator(char c) const { return m_context != nullptr && is_character_in(c, ";&|()<>"); }

  void scan_operator() {
    const char c = m_line[m_offset++];
    if (c == '<' || c == '>') {
      if (m_line[m_offset] == '>' || m_line[m_offset] == '&') {
        ++m_offset;
      }
      m_expects_redirect_target = true;
      const char descriptor = std::exchange(m_redirect_descriptor, k_stdout_descriptor);
      if (c == '>' && descriptor == k_stdout_descriptor) {
        m_commands.back().is_output_redirected = true;
      }
      return;
    }
    const bool is_doubled = m_line[m_offset] == c;
    if (is_doubled) {
      ++m_offset;
    }
    m_commands.push_back({.preceding_operator = std::string(is_doubled ? 2 : 1, c),
                          .is_in_branch = m_branch_depth > 0 || (c == '|' && is_doubled),
                          .is_in_conditional_loop = contains_value(m_loop_is_conditional, true)});
  }

  // Skips `...` or $(...). m_offset is just past the backquote or the dollar sign.
  void skip_substitution(char opening) {
    const size_t end = opening == '`' ? m_line.str().find('`', m_offset) : find_closing_bracket(m_line.str(), m_offset);
    m_offset = end == k_npos ? m_line.size() : end + 1;
  }

  void scan_expansion(TrackedString& word) {
    const size_t start = m_offset++;
    const char opening = m_line[start] == '`' ? '`' : m_line[m_offset];
    if (opening == '`' || opening == '(') {
      skip_substitution(opening);
      word += TrackedString::make_unknown(m_line.get_origin(start));
      return;
    }
    if (opening == '?') {
      word.append(m_line, start, 2);
      ++m_offset;
      return;
    }
    const bool is_braced = opening == '{';
    if (is_braced) {
      ++m_offset;
    }
    const size_t name_offset = m_offset;
    while (m_offset < m_line.size() && (is_braced ? m_line[m_offset] != '}' : is_word_character(m_line[m_offset]))) {
      ++m_offset;
    }
    if (m_offset == start + 1) {
      word.append(m_line, start, 1);
      return;
    }
    const TrackedString* value = m_context->find_environment_variable(
        m_line.slice(name_offset, m_offset - name_offset).str(), *m_exported_variables);
    if (is_braced) {
      ++m_offset;
    }
    word += value != nullptr && !contains(value->str(), " ") ? *value
                                                             : TrackedString::make_unknown(m_line.get_origin(start));
  }

  bool is_escape_sequence(char quote) const {
    const char next = m_line[m_offset + 1];
    return m_line[m_offset] == '\\' && quote != '\'' &&
           (m_is_windows ? next == '"' : quote == 0 || is_character_in(next, "\"\\$`\n"));
  }

  void scan_word() {
    TrackedString word;
    char quote = 0;
    while (m_offset < m_line.size()) {
      const char c = m_line[m_offset];
      if (quote == 0 && (k_whitespace.find(c) != k_npos || is_operator(c))) {
        break;
      }
      if (is_escape_sequence(quote)) {
        word.append(m_line, m_offset + 1, m_line[m_offset + 1] == '\n' ? 0 : 1);
        m_offset += 2;
      } else if (c == quote || (quote == 0 && (c == '"' || (c == '\'' && !m_is_windows)))) {
        quote = quote == 0 ? c : '\0';
        ++m_offset;
      } else if (m_context != nullptr && quote != '\'' && (c == '$' || c == '`')) {
        scan_expansion(word);
      } else {
        const size_t end = std::min(m_line.size(), m_line.str().find_first_of(" \t\r\n\\\"'$`;&|()<>", m_offset + 1));
        word.append(m_line, m_offset, end - m_offset);
        m_offset = end;
      }
    }
    add_word(std::move(word));
  }

  void add_word(TrackedString word) {
    const bool is_descriptor = m_context != nullptr && word.size() == 1 && is_digit(word[0]) && m_line[m_offset] == '>';
    if (std::exchange(m_expects_redirect_target, false)) {
      return;
    }
    if (is_descriptor) {
      m_redirect_descriptor = word[0];
      return;
    }
    if (m_context != nullptr && m_commands.back().words.empty()) {
      update_nesting(word.str());
      if (is_one_of(word.str(), {"if", "then", "else", "elif", "do", "{", "!"})) {
        return;
      }
    }
    m_commands.back().words.push_back(std::move(word));
  }

  // `keyword` is the first word of the current command.
  void update_nesting(std::string_view keyword) {
    if (keyword == "if" || keyword == "case") {
      ++m_branch_depth;
    } else if (keyword == "fi" || keyword == "esac") {
      --m_branch_depth;
    } else if (keyword == "do" && m_commands.size() > 1) {
      m_loop_is_conditional.push_back(!is_nonempty_for_loop(m_commands[m_commands.size() - 2].words));
      m_commands.back().is_in_conditional_loop = contains_value(m_loop_is_conditional, true);
    } else if (keyword == "done" && !m_loop_is_conditional.empty()) {
      m_loop_is_conditional.pop_back();
    }
  }

  // Whether `header` is "for NAME in WORD..." with a known word, so that the body runs at least once.
  static bool is_nonempty_for_loop(const TrackedStrings& header) {
    return header.size() > 3 && header[0].str() == "for" &&
           std::any_of(header.begin() + 3, header.end(), [](const TrackedString& word) { return word.is_certain(); });
  }

  static constexpr char k_stdout_descriptor = '1';

  const TrackedString& m_line;
  ReaderContext* m_context;
  const VariableMap* m_exported_variables;
  bool m_is_windows;
  size_t m_offset = 0;
  int m_branch_depth = 0;
  /// One element for each enclosing loop.
  std::vector<bool> m_loop_is_conditional;
  /// The file descriptor of the next redirection, such as '2' in "2>>file".
  char m_redirect_descriptor = k_stdout_descriptor;
  bool m_expects_redirect_target = false;
  std::vector<ShellCommand> m_commands = {{}};
};

} // namespace

std::vector<ShellCommand> parse_shell_commands(ReaderContext& context, const TrackedString& line,
                                               const VariableMap& exported) {
  auto commands = ShellScanner(line, &context, &exported, /*is_windows=*/false).scan();
  std::erase_if(commands, [](const ShellCommand& command) { return command.words.empty(); });
  return commands;
}

TrackedStrings split_shell_words(const TrackedString& line, bool is_windows) {
  return std::move(ShellScanner(line, nullptr, nullptr, is_windows).scan()[0].words);
}

} // namespace cuvet::project
