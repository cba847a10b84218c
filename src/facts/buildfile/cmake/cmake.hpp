#pragma once

// Interprets the CMake language and the commands that affect a CUDA command line. The outputs of any other command
// become unknown.

#include "facts/buildfile/cmake/cmake_syntax.hpp"

#include <set>

namespace cuvet::project {

using CmakeArguments = std::vector<CmakeArgument>;

struct CmakeTarget {
  SourceOffset origin;
  std::string directory;
  /// Keyed by CMake property name. Each value is a CMake list.
  VariableMap properties;
  /// Compiled by the FindCUDA module instead of CMake's CUDA language support.
  bool uses_find_cuda = false;
  /// An INTERFACE, ALIAS or IMPORTED target.
  bool is_non_buildable = false;
  bool is_conditional = false;
  /// The variables of `directory` at the end of its CMakeLists.txt.
  VariableMap variables;
};

class CmakeInterpreter {
public:
  CmakeInterpreter(ReaderContext& context, std::string binary_directory);

  void read_cache(const std::string& path);
  /// `path` is empty when there is only a cache.
  void configure(const std::string& path);

private:
  enum class ControlFlow : uint8_t { normal, continue_loop, break_loop, return_to_caller };

  enum class PropertyUpdate : uint8_t { replace, append };

  struct FunctionDefinition {
    const std::vector<CmakeCommand>* commands = nullptr;
    size_t command_index = 0;
    TrackedStrings parameters;
  };

  using VariableScope = std::map<std::string, std::optional<TrackedString>, std::less<>>;

  // In cmake_values.cpp.
  /// Returns nullopt if `name` is not defined.
  std::optional<TrackedString> find_variable(const std::string& name, SourceOffset use_origin = {}) const;
  TrackedString get_variable(const std::string& name) const { return find_variable(name).value_or(TrackedString()); }
  void set_variable(const std::string& name, std::optional<TrackedString> value, size_t scopes_up = 0);
  TrackedString resolve_reference(const TrackedString& name, bool from_environment, SourceOffset origin);
  TrackedString expand_references(const TrackedString& text, size_t& offset, bool in_reference);
  CmakeArguments evaluate_arguments(const CmakeCommand& command);
  void run_list_mutation(const TrackedStrings& arguments);
  void run_set_command(const TrackedStrings& arguments);
  void run_list_command(const TrackedStrings& arguments);
  void run_string_command(const TrackedStrings& arguments);
  bool try_run_path_command(const std::string& name, const TrackedStrings& arguments);
  void mark_outputs_unknown(const TrackedStrings& arguments);

  // In cmake_conditions.cpp.
  class ConditionEvaluator;
  Tristate evaluate_condition(const CmakeCommand& command);

  // In cmake_flow.cpp.
  void add_default_target_commands(bool has_only_cache);
  ControlFlow run_commands(const std::vector<CmakeCommand>& commands, size_t begin, size_t end);
  ControlFlow run_branches(const std::vector<CmakeCommand>& commands, size_t& index);
  ControlFlow run_loop(const std::vector<CmakeCommand>& commands, size_t index, const TrackedStrings& arguments);
  ControlFlow call_function(const FunctionDefinition& definition, const TrackedStrings& arguments);
  void run_add_subdirectory_command(const TrackedString& name);
  void run_command(const CmakeCommand& command, const TrackedStrings& arguments);
  void run_file(const std::string& path);
  void run_directory(const std::string& path);
  void run_include_command(const TrackedStrings& arguments);

  // In cmake_parse_arguments.cpp.
  void run_parse_arguments_command(const TrackedStrings& arguments);

  // In cmake_targets.cpp.
  bool try_run_project_command(const std::string& name, const TrackedStrings& arguments, SourceOffset origin);
  bool try_run_target_command(const std::string& name, const TrackedStrings& arguments, SourceOffset origin);
  void find_toolkit(SourceOffset origin);
  void enable_cuda(SourceOffset origin);
  void find_package(const TrackedStrings& arguments, SourceOffset origin);
  void find_torch(SourceOffset origin);
  void add_target(const std::string& command, const TrackedStrings& arguments, SourceOffset origin);
  void add_to_target(const std::string& command, const TrackedStrings& arguments, SourceOffset origin);
  void set_properties(const std::string& command, const TrackedStrings& arguments);
  void assign_property(VariableMap& properties, const std::string& name, const TrackedString& value,
                       PropertyUpdate update) const;

  // In cmake_compile_commands.cpp.
  class CommandGenerator;
  CmakeTarget make_target(SourceOffset origin) const;
  VariableMap collect_directory_variables() const;
  void add_target_commands(const std::string& name, const CmakeTarget& target, bool is_compiler_check = false);

  ReaderContext& m_context;
  std::string m_binary_directory;
  std::deque<VariableScope> m_scopes = std::deque<VariableScope>(1);
  VariableMap m_cache;
  VariableMap m_exported_variables;
  /// Variables with one of these prefixes may have been set by code that was not evaluated.
  std::set<std::string> m_unknown_prefixes;
  std::map<std::string, std::vector<CmakeCommand>> m_parsed_files;
  std::map<std::string, FunctionDefinition> m_functions;
  std::map<std::string, CmakeTarget> m_targets;
  /// New targets and subdirectories inherit these.
  VariableMap m_directory_properties;
  std::map<std::string, VariableMap> m_source_properties;
  /// The toolkit versions that find_package() requires.
  std::vector<Flag> m_version_requirements;
  /// Set once the project has looked for a toolkit.
  std::optional<TrackedString> m_nvcc_path;
  std::optional<SourceOffset> m_cuda_enable_origin;
  bool m_uses_torch = false;
  bool m_is_conditional = false;
  /// After a conditional return(), break() or continue(), the remaining commands are conditional.
  bool m_may_have_jumped = false;
};

} // namespace cuvet::project
