#pragma once

#include "facts/buildfile/project.hpp"
#include "util/error.hpp"

#include <map>
#include <unordered_map>

namespace cuvet::project {

using VariableMap = std::map<std::string, TrackedString, std::less<>>;

/// A build file that its build tool would reject.
class SyntaxError : public Error {
public:
  SyntaxError(SourceOffset error_origin, std::string_view message) : Error("{}", message), origin(error_origin) {}

  SourceOffset origin;
};

/// Assigns `value` to `variable`, and restores the previous value at the end of the scope.
template <typename T>
class ScopedValue {
public:
  ScopedValue(T& variable, T value) : m_variable(variable), m_saved_value(std::exchange(variable, std::move(value))) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { m_variable = std::move(m_saved_value); }

private:
  T& m_variable;
  T m_saved_value;
};

/// The state that the readers of all build systems share.
class ReaderContext {
public:
  ReaderContext(const FileSystem& file_system, const ReadOptions& read_options);

  const FileSystem& files;
  const ReadOptions& options;
  Project project;
  VariableMap definitions;

  /// Throws Error.
  const SourceBuffer& load_source(const std::string& path, SourceKind kind = SourceKind::file);
  /// Loads a line-oriented file, with LF line endings in the result. Throws Error, also for bare CR line endings.
  TrackedString load_text(const std::string& path);
  /// Searches `exported`, then the environment. Returns null if `name` is not set.
  const TrackedString* find_environment_variable(std::string_view name, const VariableMap& exported = {});
  /// Returns an empty string if `program` is not on PATH.
  std::string find_on_path(std::string_view program) const;
  ToolkitLookupResult find_toolkit(const std::string& nvcc) const;

  void add_diagnostic(SourceOffset origin, std::string message);
  /// Runs `body` and records any Error as a diagnostic for `path`, so that the other files are still read.
  void run_catching_errors(const std::string& path, const std::function<void()>& body);
  /// Returns the index of `command`, or of an equivalent command that was added earlier.
  size_t add_command(CompileCommand command);

  /// Whether a command at `first_index` or later runs nvcc.
  bool has_nvcc_command_from(size_t first_index) const;

  /// The evaluation of a build file may not terminate, so these two throw SyntaxError when a limit is exceeded.
  void consume_step_budget(SourceOffset origin, size_t character_count = 0);
  [[nodiscard]] ScopedValue<int> enter_nested_scope(SourceOffset origin);

private:
  std::map<std::string, const SourceBuffer*> m_sources_by_path;
  VariableMap m_environment_cache;
  std::unordered_map<std::string, size_t> m_command_index_by_key;
  size_t m_step_count = 0;
  int m_depth = 0;
};

// One reader for each kind of build file. They throw Error.

void read_compilation_database(ReaderContext& context, const std::string& path);
void read_makefile(ReaderContext& context, const std::string& path);
/// Either path may be empty.
void read_cmake(ReaderContext& context, const std::string& cmakelists_path, const std::string& cache_path);
void read_setup_py(ReaderContext& context, const std::string& path);
void read_solution(ReaderContext& context, const std::string& path);
void read_msbuild(ReaderContext& context, const std::string& path, const std::string& solution_path = "");

} // namespace cuvet::project
