#pragma once

#include "facts/package/container_image.hpp"

#include <set>

namespace cuvet {

/// Evaluates the simple statements of the shell scripts that start a container: unconditional assignments, `export`,
/// `unset`, `.` and `cd`, with quotes, `$NAME`, `${NAME:-word}` and `${NAME:+word}`. Executes nothing.
class StartupScriptEvaluator {
public:
  StartupScriptEvaluator(const FileSystem& files, Environment environment);

  /// Throws Error if a script exceeds a limit.
  void evaluate_file(const std::string& path, int source_depth = 0);

  /// Null if the variable is unset. It need not be exported.
  const std::string* find_variable(std::string_view name) const { return find_env_variable(m_variables, name); }
  /// The exported variables, the last `exec` statement if all its arguments are known, and the working directory.
  ContainerImageConfig make_config() const;
  /// The loader and CUDA variables that a statement may set to a value that is not known, with the path of its script.
  const std::map<std::string, std::string>& get_unknown_variables() const { return m_unknown_variables; }

private:
  using Words = std::vector<std::string_view>;

  void evaluate_statement(const Words& words, bool is_conditional, const std::string& path, int source_depth);
  void assign_variable(std::string_view assignment, bool is_conditional, const std::string& path);
  void mark_unknown(const std::string& name, const std::string& path);
  /// nullopt if the value depends on a command, an argument or an unknown variable.
  std::optional<std::string> expand_word(std::string_view word, int depth = 0) const;
  /// Expands the parameter after a "$", and removes it from the start of `text`.
  std::optional<std::string> expand_parameter(std::string_view& text, int depth) const;

  const FileSystem& m_files;
  Environment m_variables;
  std::set<std::string, std::less<>> m_exported_names;
  std::set<std::string, std::less<>> m_unknown_names;
  std::map<std::string, std::string> m_unknown_variables;
  std::vector<std::string> m_command;
  std::string m_working_directory = "/";
  size_t m_script_count = 0;
  size_t m_assigned_size = 0;
};

} // namespace cuvet
