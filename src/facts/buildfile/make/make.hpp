#pragma once

// Interprets the subset of GNU make that determines which commands would run.

#include "facts/buildfile/reader_context.hpp"

#include <set>

namespace cuvet::project {

struct MakeVariable {
  TrackedString value;
  /// Expanded at each use instead of at the assignment.
  bool is_recursive = true;
  /// The value of $(origin NAME).
  std::string_view origin = "file";
};

struct MakeRule {
  TrackedStrings targets;
  TrackedStrings prerequisites;
  /// The middle part of "TARGETS: PATTERN: PREREQUISITES".
  std::string static_pattern;
  TrackedStrings recipe;
};

/// "TARGET: NAME = VALUE".
struct MakeTargetAssignment {
  std::string target;
  TrackedString assignment;
};

class Makefile {
public:
  Makefile(ReaderContext& reader_context, std::string working_directory, VariableMap inherited,
           const VariableMap& overrides);

  ReaderContext& context;
  const std::string directory;
  std::map<std::string, MakeVariable, std::less<>> variables;
  std::vector<MakeRule> rules;
  std::vector<MakeTargetAssignment> target_assignments;

  // In make_parse.cpp.
  void include_file(const std::string& path);
  void parse(const TrackedString& text);
  /// Returns false if `line` is not an assignment.
  bool try_assign(const TrackedString& line);
  /// The variables that make adds to the environment of its commands.
  VariableMap collect_exported_variables();

  // In make_expand.cpp.
  TrackedString expand(const TrackedString& text);
  /// Returns null if `name` is not defined.
  const MakeVariable* find_variable(std::string_view name);
  TrackedString expand_variable(const std::string& name, SourceOffset use_origin = {});
  /// Runs `body` with `bindings`, which shadow any variables of the same names.
  void run_with_variables(const VariableMap& bindings, const std::function<void()>& body);

private:
  class Parser;

  void store_variable(const std::string& name, char assignment_operator, const TrackedString& value, bool is_override);
  TrackedString expand_reference(const TrackedString& reference, SourceOffset origin);
  // In make_functions.cpp.
  TrackedString call_function(const std::string& name, const TrackedStrings& arguments, SourceOffset origin);
  TrackedString call_eager_function(const std::string& name, const TrackedStrings& arguments, SourceOffset origin);
  TrackedString call_conditional_function(const std::string& name, const TrackedStrings& arguments);
  TrackedString call_variable(const TrackedStrings& arguments);

  VariableMap m_inherited_variables;
  std::set<std::string> m_exported_names;
  bool m_exports_all = false;
  bool m_is_conditional = false;
  bool m_has_missing_include = false;
};

/// The offset of the first of `characters` outside any $(...), or npos.
size_t find_outside_references(const TrackedString& text, std::string_view characters, size_t start_offset = 0);
/// The part of `word` that "%" matches, or nullopt if `word` does not match `pattern`.
std::optional<TrackedString> match_pattern_stem(std::string_view pattern, const TrackedString& word);

/// Evaluates $(patsubst `pattern`,`replacement`,`list`).
TrackedString substitute_pattern(const TrackedString& pattern, const TrackedString& replacement,
                                 const TrackedString& list);

} // namespace cuvet::project
