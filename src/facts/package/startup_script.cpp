// The subset of the POSIX shell language (XCU chapter 2) that container tools generate, and that people write in the
// %environment section of an Apptainer definition file.

#include "facts/package/startup_script.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>

namespace cuvet {
namespace {

constexpr size_t k_max_startup_script_size = size_t{1} << 20;
constexpr size_t k_max_startup_script_count = 256;
constexpr size_t k_max_assigned_size = size_t{16} << 20;
constexpr size_t k_max_expanded_word_size = size_t{128} << 10;
constexpr int k_max_shell_nesting_depth = 16;

struct ShellStatement {
  std::vector<std::string_view> words;
  /// It follows "&&", "||" or "|".
  bool is_chained = false;
};

/// The length of the word at the start of `text`, with its quotes, substitutions and escapes.
size_t measure_shell_word(std::string_view text) {
  std::string closers;
  size_t index = 0;
  for (; index < text.size(); ++index) {
    const char c = text[index];
    const char closer = closers.empty() ? '\0' : closers.back();
    if (!closers.empty() && c == closer) {
      closers.pop_back();
    } else if (closer == '\'') {
      continue;
    } else if (c == '\\') {
      ++index;
    } else if (text.substr(index).starts_with("${") || text.substr(index).starts_with("$(")) {
      closers += text[++index] == '{' ? '}' : ')';
    } else if (c == '"' || c == '`' || (c == '\'' && closer != '"')) {
      closers += c;
    } else if (closers.empty() && contains(" \t\n;&|", {&c, 1})) {
      break;
    }
  }
  return std::min(index, text.size());
}

std::vector<ShellStatement> split_shell_statements(std::string_view text) {
  std::vector<ShellStatement> statements(1);
  while (!text.empty()) {
    size_t length = 1;
    if (text[0] == '#') {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("\\\n")) {
      length = 2;
    } else if (contains("\n;&|", text.substr(0, 1))) {
      if (!statements.back().words.empty()) {
        statements.push_back({.is_chained = text[0] == '&' || text[0] == '|'});
      }
    } else if (text[0] != ' ' && text[0] != '\t') {
      length = measure_shell_word(text);
      statements.back().words.push_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return statements;
}

size_t measure_variable_name(std::string_view text) {
  const auto end = std::ranges::find_if(text, [](char c) { return !is_letter(c) && !is_digit(c) && c != '_'; });
  return text.empty() || is_digit(text[0]) ? 0 : static_cast<size_t>(end - text.begin());
}

bool is_shell_assignment(std::string_view word) {
  const size_t length = measure_variable_name(word);
  return length != 0 && (word.substr(length).starts_with('=') || word.substr(length).starts_with("+="));
}

/// Removes the reserved words at the start of `words`, and returns the change in the depth of compound commands.
int strip_reserved_words(std::vector<std::string_view>& words) {
  constexpr std::array k_openers = {"if", "case", "for", "while", "until", "{"};
  constexpr std::array k_closers = {"fi", "esac", "done", "}"};
  constexpr std::array k_continuations = {"then", "else", "elif", "do"};
  int depth_change = 0;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (contains_value(k_openers, *word) || word->ends_with("(){")) {
      ++depth_change;
    } else if (contains_value(k_closers, *word)) {
      --depth_change;
    } else if (*word == "function" || (word + 1 != words.end() && word[1].starts_with("()"))) {
      word += *word == "function" && word + 1 != words.end() && !word[1].ends_with('{') ? 1 : 0;
    } else if (!contains_value(k_continuations, *word) && (!word->ends_with(')') || is_shell_assignment(*word))) {
      break;
    }
  }
  words.erase(words.begin(), word);
  return depth_change;
}

bool can_affect_verdict(std::string_view name) {
  constexpr std::array k_names = {"LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"};
  return contains_value(k_names, name);
}

} // namespace

StartupScriptEvaluator::StartupScriptEvaluator(const FileSystem& files, Environment environment)
    : m_files(files), m_variables(std::move(environment)) {
  for (const auto& [name, value] : m_variables) {
    m_exported_names.insert(name);
  }
}

void StartupScriptEvaluator::evaluate_file(const std::string& path, int source_depth) {
  const std::string text = m_files.read_or_empty(path, k_max_startup_script_size + 1);
  if (text.size() > k_max_startup_script_size || ++m_script_count > k_max_startup_script_count ||
      source_depth > k_max_shell_nesting_depth) {
    throw Error("the startup script {} exceeds the limit of {} bytes, {} scripts or {} levels of `source`", path,
                k_max_startup_script_size, k_max_startup_script_count, k_max_shell_nesting_depth);
  }
  int compound_depth = 0;
  for (ShellStatement& statement : split_shell_statements(text)) {
    compound_depth = std::max(compound_depth + strip_reserved_words(statement.words), 0);
    if (!statement.words.empty()) {
      evaluate_statement(statement.words, compound_depth > 0 || statement.is_chained, path, source_depth);
    }
  }
}

void StartupScriptEvaluator::evaluate_statement(const Words& words, bool is_conditional, const std::string& path,
                                                int source_depth) {
  const std::string_view command = words[0];
  const Words arguments(words.begin() + 1, words.end());
  if (std::ranges::all_of(words, is_shell_assignment)) {
    std::ranges::for_each(words, [&](std::string_view word) { assign_variable(word, is_conditional, path); });
  } else if (command == "export") {
    for (const std::string_view word : arguments) {
      m_exported_names.emplace(word.substr(0, measure_variable_name(word)));
      assign_variable(word, is_conditional, path);
    }
  } else if (command == "unset") {
    for (const std::string_view word : arguments) {
      const std::string name(word);
      if (is_conditional) {
        mark_unknown(name, path);
      } else {
        m_variables.erase(name);
      }
    }
  } else if (command == "exec") {
    m_command.clear();
    if (std::ranges::all_of(arguments, [&](std::string_view word) { return expand_word(word).has_value(); })) {
      std::ranges::transform(arguments, std::back_inserter(m_command),
                             [&](std::string_view word) { return expand_word(word).value_or(""); });
    }
  } else if (const auto operand = arguments.empty() ? std::nullopt : expand_word(arguments[0])) {
    if (command == "cd" && !is_conditional) {
      m_working_directory = resolve_path_from(m_working_directory, *operand);
    } else if (command == "." || command == "source") {
      // The usual condition is that the file exists.
      evaluate_file(resolve_path_from(m_working_directory, *operand), source_depth + 1);
    }
  }
}

void StartupScriptEvaluator::assign_variable(std::string_view assignment, bool is_conditional,
                                             const std::string& path) {
  if (!is_shell_assignment(assignment)) {
    return;
  }
  const std::string name(assignment.substr(0, measure_variable_name(assignment)));
  const std::string prefix = assignment[name.size()] == '+' ? format("${{{}}}", name) : "";
  const std::optional<std::string> value = expand_word(prefix + std::string(get_text_after(assignment, "=")));
  if (!value || is_conditional) {
    mark_unknown(name, path);
    return;
  }
  m_assigned_size += value->size();
  if (m_assigned_size > k_max_assigned_size) {
    throw Error("the variables of the startup script {} exceed the limit of {} MiB", path, k_max_assigned_size >> 20);
  }
  m_variables[name] = *value;
  m_unknown_names.erase(name);
  m_unknown_variables.erase(name);
}

void StartupScriptEvaluator::mark_unknown(const std::string& name, const std::string& path) {
  m_unknown_names.insert(name);
  if (can_affect_verdict(name)) {
    m_unknown_variables.emplace(name, path);
  }
}

std::optional<std::string> StartupScriptEvaluator::expand_word(std::string_view word, int depth) const {
  std::string value;
  bool is_in_double_quotes = false;
  while (!word.empty()) {
    const char c = word[0];
    word.remove_prefix(1);
    if (c == '`' || depth > k_max_shell_nesting_depth || value.size() > k_max_expanded_word_size) {
      return std::nullopt;
    }
    if (c == '"') {
      is_in_double_quotes = !is_in_double_quotes;
    } else if (c == '\'' && !is_in_double_quotes) {
      const std::string_view literal = word.substr(0, word.find('\''));
      value += literal;
      word.remove_prefix(std::min(literal.size() + 1, word.size()));
    } else if (c == '\\' && !word.empty()) {
      value += word.substr(0, word[0] == '\n' ? 0 : 1);
      word.remove_prefix(1);
    } else if (c != '$') {
      value += c;
    } else if (const std::optional<std::string> expansion = expand_parameter(word, depth)) {
      value += *expansion;
    } else {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<std::string> StartupScriptEvaluator::expand_parameter(std::string_view& text, int depth) const {
  const bool has_braces = text.starts_with('{');
  text.remove_prefix(has_braces ? 1 : 0);
  const std::string_view name = text.substr(0, measure_variable_name(text));
  text.remove_prefix(name.size());
  if (name.empty() || m_unknown_names.contains(name)) {
    return std::nullopt;
  }
  const std::string* variable = find_variable(name);
  std::string value = variable != nullptr ? *variable : "";
  if (!has_braces) {
    return value;
  }
  size_t length = 0;
  for (int open_count = 1; open_count > 0; ++length) {
    if (length == text.size()) {
      return std::nullopt;
    }
    open_count += static_cast<int>(text[length] == '{') - static_cast<int>(text[length] == '}');
  }
  std::string_view modifier = text.substr(0, length - 1);
  text.remove_prefix(length);
  if (modifier.empty()) {
    return value;
  }
  const bool is_set = modifier.starts_with(':') ? !value.empty() : variable != nullptr;
  modifier.remove_prefix(modifier.starts_with(':') ? 1 : 0);
  if (modifier.starts_with('-')) {
    return is_set ? value : expand_word(modifier.substr(1), depth + 1);
  }
  if (modifier.starts_with('+')) {
    return expand_word(is_set ? modifier.substr(1) : "", depth + 1);
  }
  return std::nullopt;
}

ContainerImageConfig StartupScriptEvaluator::make_config() const {
  ContainerImageConfig config{m_variables, m_command, m_working_directory};
  std::erase_if(config.environment, [&](const auto& variable) { return !m_exported_names.contains(variable.first); });
  std::erase(config.command, "");
  return config;
}

} // namespace cuvet
