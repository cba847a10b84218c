#include "analysis/migrate/warp/warp_uniformity.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"

#include <set>

namespace cuvet::migration {
namespace {

/// Traverses the statements of a function or macro, and computes the active mask at each call.
class ControlFlowWalker {
public:
  ControlFlowWalker(const CodeBase& code, const Callable& callable)
      : m_code(code), m_callable(callable), m_source(*callable.file->source), m_uniformity(code, callable) {}

  std::map<size_t, CallSite> run(const std::vector<Uniformity>& parameters) {
    constexpr int k_max_iterations = 30;
    const std::vector<TokenRange> declarations = m_source.split(m_callable.function.parameters);
    for (size_t index = 0; index < declarations.size(); ++index) {
      const Uniformity value = index < parameters.size() ? parameters[index] : Uniformity{Uniformity::divergent};
      m_uniformity.declare(find_parameter_name(declarations[index]), /*divergence_depth=*/0, value);
    }
    for (int iteration = 0; iteration < k_max_iterations && !m_is_aborted; ++iteration) {
      const size_t previous_exit_count = m_divergent_exits.size();
      visit_block(m_callable.function.body, {});
      if (!m_uniformity.consume_changed_flag() && previous_exit_count == m_divergent_exits.size() && !m_is_aborted) {
        return std::move(m_call_sites);
      }
    }
    return {};
  }

private:
  struct FlowState {
    ActiveMask active_mask;
    int divergence_depth = 0;
    int nesting_depth = 0;
  };
  /// A loop or switch.
  struct BreakTarget {
    size_t token_index = 0;
    int divergence_depth = 0;
  };

  // The token index of the name in a parameter `declaration`, or 0.
  size_t find_parameter_name(TokenRange declaration) const {
    if (declaration.size() == 0) {
      return 0;
    }
    const size_t last_index = m_source.split(declaration, "=").front().end - 1;
    return m_source[last_index] == "]" ? m_source.find_operand_start(last_index) : last_index;
  }

  FlowState mark_mask_unknown(FlowState state, size_t index, std::string_view construct) const {
    ++state.divergence_depth;
    if (state.active_mask.unknown_reason.empty()) {
      state.active_mask.unknown_reason =
          format("the warp may diverge at the {} on line {}", construct, m_source.get_line_number(index));
    }
    return state;
  }

  bool is_uniform(TokenRange condition) const { return m_uniformity.evaluate(condition).kind == Uniformity::uniform; }

  // A _sync intrinsic does not wait for threads that have exited the kernel, but it does wait for those that have only
  // left a loop or a device function.
  void visit_jump(size_t index, std::string_view keyword, const FlowState& state) {
    const auto is_target = [&](const BreakTarget& target_candidate) {
      return keyword == "break" || m_source[target_candidate.token_index] != "switch";
    };
    if (keyword == "return") {
      if (state.divergence_depth > 0 && !m_callable.is_kernel) {
        m_divergent_exits.emplace(m_break_targets.empty() ? index : m_break_targets.front().token_index,
                                  ExitKind::from_callable);
      }
    } else if (const BreakTarget* target = find_last(m_break_targets, is_target);
               target == nullptr || keyword == "goto") {
      m_is_aborted = true;
    } else if (state.divergence_depth > target->divergence_depth) {
      m_divergent_exits.emplace(target->token_index, ExitKind::from_loop);
    }
  }

  void visit_expression(TokenRange range, const FlowState& state) {
    constexpr size_t k_max_token_count = 2000;
    m_is_aborted = m_is_aborted || range.size() > k_max_token_count;
    if (m_is_aborted) {
      return;
    }
    m_uniformity.process_statement(range, state.divergence_depth);
    for (size_t index = range.begin; index < range.end; ++index) {
      if (!m_source.is_identifier(index)) {
        continue;
      }
      const bool is_macro =
          std::ranges::any_of(m_code.find_visible_definitions(*m_callable.file, m_source[index]), &Definition::macro);
      for (const std::string_view keyword : {"return", "break", "continue", "goto"}) {
        if (is_macro && m_code.can_expand_to(*m_callable.file, {index, index + 1}, {keyword})) {
          visit_jump(index, keyword, mark_mask_unknown(state, index, "macro"));
        }
      }
      if (const size_t open_index = m_source.skip_template_arguments(index + 1);
          m_source[open_index] == "(" || is_macro) {
        record_call_site(range, index, open_index, state);
      }
    }
  }

  void record_call_site(TokenRange range, size_t name_index, size_t open_index, FlowState state) {
    const auto is_earlier_return = [&](const auto& exit) {
      return exit.second == ExitKind::from_callable && exit.first < range.begin;
    };
    if (const auto* exit = find_first(m_divergent_exits, is_earlier_return)) {
      state = mark_mask_unknown(state, exit->first, m_source[exit->first] == "return" ? "return" : "statement");
    }
    if (m_uniformity.is_under_divergent_condition(range, name_index) || is_macro_argument(range, name_index)) {
      state = mark_mask_unknown(state, name_index, "expression");
    }
    // The mask variable would be declared in an #if branch that does not enclose the call.
    for (const size_t if_index : state.active_mask.divergent_ifs) {
      if (!m_source.is_enclosing_branch(m_source.get_token(if_index).branch_index,
                                        m_source.get_token(name_index).branch_index)) {
        state.active_mask.unknown_reason =
            format("the warp may diverge at the if on line {}", m_source.get_line_number(if_index));
      }
    }
    CallSite call_site{std::move(state.active_mask)};
    if (m_source[open_index] == "(") {
      for (const TokenRange argument : m_source.split(m_source.get_inner_range(open_index))) {
        call_site.arguments.push_back(m_uniformity.evaluate(argument));
      }
    }
    m_call_sites[name_index] = std::move(call_site);
  }

  // A macro may evaluate its argument conditionally.
  bool is_macro_argument(TokenRange range, size_t index) const {
    for (size_t open_index = m_source.find_statement_start(index) - 1; open_index > range.begin;
         open_index = m_source.find_statement_start(open_index) - 1) {
      if (m_source[open_index] == "(" && m_source.is_identifier(open_index - 1) &&
          m_code.can_expand_to(*m_callable.file, {open_index - 1, open_index},
                               {"if", "for", "while", "?", "&&", "||"})) {
        return true;
      }
    }
    return false;
  }

  void visit_block(TokenRange range, const FlowState& state) {
    const size_t scope_size = m_uniformity.get_scope_size();
    for (size_t index = range.begin; index < range.end && !m_is_aborted;) {
      index = visit_statement({index, range.end}, state);
    }
    m_uniformity.exit_scope(scope_size);
  }

  size_t visit_if_statement(TokenRange remaining, const FlowState& state) {
    const size_t open_index = remaining.begin + (m_source[remaining.begin + 1] == "constexpr" ? 2 : 1);
    const TokenRange condition = m_source.get_inner_range(open_index);
    visit_expression(condition, state);
    FlowState then_state = state;
    FlowState else_state = state;
    if (!is_uniform(condition)) {
      else_state = mark_mask_unknown(state, remaining.begin, "if");
      const auto lacks_separator = [&](std::string_view separator) {
        return m_source.split(condition, separator).size() == 1;
      };
      then_state = else_state;
      // The mask can be computed only if the whole condition can become a function argument.
      if (lacks_separator(",") && lacks_separator(";") && lacks_separator("=") &&
          m_source.get_token(open_index).branch_index == m_source.get_token(condition.end).branch_index) {
        then_state.active_mask = state.active_mask;
        then_state.active_mask.divergent_ifs.push_back(remaining.begin);
      }
    }
    const size_t end = visit_statement({m_source.skip_balanced(open_index), remaining.end}, then_state);
    return m_source[end] == "else" && end < remaining.end ? visit_statement({end + 1, remaining.end}, else_state) : end;
  }

  // `clauses` are evaluated on each iteration, and the first of them is the condition. Returns the index after `body`.
  size_t visit_breakable_body(size_t keyword_index, const std::vector<TokenRange>& clauses, TokenRange body,
                              FlowState state) {
    if (clauses.empty() || !is_uniform(clauses[0])) {
      m_divergent_exits.emplace(keyword_index, ExitKind::from_loop);
    }
    const int outer_divergence_depth = state.divergence_depth;
    if (m_divergent_exits.contains({keyword_index, ExitKind::from_loop})) {
      state = mark_mask_unknown(state, keyword_index, m_source[keyword_index] == "switch" ? "switch" : "loop");
    }
    m_break_targets.push_back({keyword_index, outer_divergence_depth});
    const size_t end = visit_statement(body, state);
    m_break_targets.pop_back();
    for (const TokenRange clause : clauses) {
      visit_expression(clause, state);
    }
    return end;
  }

  size_t visit_loop_or_switch(TokenRange remaining, const FlowState& state) {
    const size_t index = remaining.begin;
    if (m_source[index] == "do") {
      const size_t open_index = m_source.skip_balanced(index + 1) + 1;
      m_is_aborted = m_is_aborted || m_source[open_index - 1] != "while";
      visit_breakable_body(index, {m_source.get_inner_range(open_index)}, {index + 1, remaining.end}, state);
      const size_t end = m_source.skip_balanced(open_index);
      return m_source[end] == ";" ? end + 1 : end;
    }
    const size_t scope_size = m_uniformity.get_scope_size();
    std::vector<TokenRange> clauses = m_source.split(m_source.get_inner_range(index + 1), ";");
    if (m_source[index] == "for" && !clauses.empty()) {
      visit_expression(clauses.front(), state);
      clauses.erase(clauses.begin());
    }
    const size_t end = visit_breakable_body(index, clauses, {m_source.skip_balanced(index + 1), remaining.end}, state);
    m_uniformity.exit_scope(scope_size);
    return end;
  }

  // Matches a macro that precedes a statement, such as FOR_EACH_ITEM(i, n) or UNROLL. Returns the index after it, or 0.
  size_t find_statement_macro_end(size_t index) const {
    const size_t end = m_source[index + 1] == "(" ? m_source.skip_balanced(index + 1) : index + 1;
    const bool precedes_statement =
        m_source.is_one_of(end, {"{", "for", "while", "if", "do"}) ||
        (m_source.is_identifier(end) &&
         (end > index + 1 || m_code.can_expand_to(*m_callable.file, {index, end}, {"for", "if", "while"})));
    return m_source.is_identifier(index) && precedes_statement ? end : 0;
  }

  // Visits the first statement of `remaining`, and returns the index after it.
  size_t visit_statement(TokenRange remaining, FlowState state) {
    constexpr int k_max_nesting_depth = 200;
    const size_t index = remaining.begin;
    ++state.nesting_depth;
    const bool is_malformed =
        m_source.is_one_of(index, {"{", "}", "else"}) && m_source.skip_balanced(index) == index + 1;
    m_is_aborted = m_is_aborted || state.nesting_depth > k_max_nesting_depth || is_malformed;
    if (m_is_aborted || remaining.size() == 0) {
      return remaining.end;
    }
    if (m_source[index] == "{") {
      visit_block(m_source.get_inner_range(index), state);
      return m_source.skip_balanced(index);
    }
    if (m_source[index] == "if") {
      return visit_if_statement(remaining, state);
    }
    if (m_source.is_one_of(index, {"for", "while", "do", "switch"})) {
      return visit_loop_or_switch(remaining, state);
    }
    if (const size_t end = find_statement_macro_end(index); end != 0 && m_source[index] != "return") {
      visit_expression({index, end}, state);
      const bool has_no_control_flow =
          m_source[index] == "_Pragma" ||
          (m_code.defines_non_member(*m_callable.file, m_source[index]) &&
           !m_code.can_expand_to(*m_callable.file, {index, index + 1}, {"for", "if", "while"}));
      return has_no_control_flow ? visit_statement({end, remaining.end}, state)
                                 : visit_breakable_body(index, {}, {end, remaining.end}, state);
    }
    const bool is_label = m_source[index] == "case" || m_source[index + 1] == ":";
    size_t end = index;
    while (end < remaining.end && m_source[end] != (is_label ? ":" : ";")) {
      end = m_source.skip_balanced(end);
    }
    visit_expression({index, end}, state);
    if (m_source.is_one_of(index, {"return", "break", "continue", "goto"})) {
      visit_jump(index, m_source[index], state);
    }
    return end + 1;
  }

  enum class ExitKind : uint8_t { from_loop, from_callable };

  const CodeBase& m_code;
  const Callable& m_callable;
  const TokenizedSource& m_source;
  UniformityTracker m_uniformity;
  std::vector<BreakTarget> m_break_targets;
  /// The statements that some threads leave earlier than others.
  std::set<std::pair<size_t, ExitKind>> m_divergent_exits;
  std::map<size_t, CallSite> m_call_sites;
  bool m_is_aborted = false;
};

} // namespace

std::map<size_t, CallSite> analyze_call_sites(const CodeBase& code, const Callable& callable,
                                              const std::vector<Uniformity>& parameters) {
  return ControlFlowWalker(code, callable).run(parameters);
}

} // namespace cuvet::migration
