#pragma once

#include "analysis/migrate/warp/warp_divergence.hpp"

#include <utility>

namespace cuvet::migration {

/// Tracks the uniformity of the variables of one function or macro. Each variable has one value for its whole lifetime,
/// which can only become less uniform, so the caller repeats the traversal until it reaches a fixed point.
class UniformityTracker {
public:
  UniformityTracker(const CodeBase& code, const Callable& callable);

  Uniformity evaluate(TokenRange expression) const { return evaluate(*m_callable.file, expression, 0); }
  /// Whether a divergent condition in `statement` (`?:`, `&&`, `||`) or a lambda body guards the token at `index`.
  bool is_under_divergent_condition(TokenRange statement, size_t index) const;

  /// `divergence_depth` is the number of divergent branches and loops that enclose the statement.
  void declare(size_t name_index, int divergence_depth, Uniformity value);
  /// Records the declarations and side effects of `statement`.
  void process_statement(TokenRange statement, int divergence_depth);

  size_t get_scope_size() const { return m_variables_in_scope.size(); }
  void exit_scope(size_t size) { m_variables_in_scope.resize(size); }
  bool consume_changed_flag() { return std::exchange(m_has_changed, false); }

private:
  struct Variable {
    std::string_view name;
    size_t token_index = 0;
    int divergence_depth = 0;
  };

  const Variable* find_variable(std::string_view name) const;
  void assign(std::string_view name, int divergence_depth, Uniformity value);
  /// Marks each non-const variable that `range` names.
  void mark_divergent(const TokenizedSource& source, TokenRange range);
  void mark_macro_side_effects(size_t name_index);
  void process_declarations(TokenRange statement, int divergence_depth);
  void process_assignment(TokenRange statement, size_t index, int divergence_depth);
  void process_call(size_t name_index);

  Uniformity evaluate(const SourceFile& file, TokenRange expression, int depth) const;
  Uniformity evaluate_subexpressions(const SourceFile& file, TokenRange expression, int depth) const;
  Uniformity evaluate_identifier(const SourceFile& file, size_t index, int depth) const;

  const CodeBase& m_code;
  const Callable& m_callable;
  const TokenizedSource& m_source;
  bool m_has_1d_thread_blocks;
  std::vector<Variable> m_variables_in_scope;
  /// Keyed by name and declaring token index, which is 0 for a non-local name.
  std::map<std::pair<std::string_view, size_t>, Uniformity> m_values;
  bool m_has_changed = false;
  mutable size_t m_step_count = 0;
};

} // namespace cuvet::migration
