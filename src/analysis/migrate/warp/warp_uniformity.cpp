#include "analysis/migrate/warp/warp_uniformity.hpp"

#include "analysis/migrate/source/preprocessor_conditions.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

constexpr int64_t k_warp_size = 32;
const Uniformity k_divergent{Uniformity::divergent};

const SpellingList k_uniform_names = {"blockIdx", "blockDim", "gridDim",  "true",     "false",      "nullptr",
                                      "const",    "unsigned", "signed",   "int",      "long",       "short",
                                      "char",     "bool",     "float",    "double",   "size_t",     "uint",
                                      "int32_t",  "int64_t",  "uint32_t", "uint64_t", "static_cast"};
// The result is uniform if the arguments are.
const SpellingList k_pure_functions = {"min",    "max",   "abs",   "fabs",    "fabsf",    "fminf",
                                       "fmaxf",  "ceil",  "ceilf", "floor",   "floorf",   "sqrtf",
                                       "__popc", "__ffs", "__clz", "__mul24", "__umul24", "__ldg"};
// The result is uniform among the participating threads. The _sync forms are not listed, because with a partial mask
// each group of threads has its own result.
const SpellingList k_collective_functions = {"sizeof",
                                             "any",
                                             "all",
                                             "ballot",
                                             "__any",
                                             "__all",
                                             "__ballot",
                                             "__syncthreads_or",
                                             "__syncthreads_and",
                                             "__syncthreads_count"};

bool is_collective_call(const TokenizedSource& source, size_t index) {
  const bool has_full_mask = source.is_one_of(index, {"__any_sync", "__all_sync", "__ballot_sync"}) &&
                             parse_integer_literal(source[index + 2]) == UINT32_MAX;
  return source[index + 1] == "(" && (has_full_mask || source.is_one_of(index, k_collective_functions));
}

Uniformity combine_uniformity(Uniformity left, std::string_view spelling, Uniformity right) {
  if (left.kind == Uniformity::uniform && right.kind == Uniformity::uniform) {
    return {Uniformity::uniform, left.constant && right.constant
                                     ? evaluate_binary_operator(*left.constant, spelling, *right.constant)
                                     : std::nullopt};
  }
  if (left.kind != Uniformity::lane_linear || !right.constant) {
    return k_divergent;
  }
  const bool is_warp_aligned =
      ((spelling == "/" || spelling == "<" || spelling == ">=") && *right.constant % k_warp_size == 0) ||
      ((spelling == "<=" || spelling == ">") && (*right.constant + 1) % k_warp_size == 0) ||
      (spelling == ">>" && *right.constant >= 5);
  return is_warp_aligned ? Uniformity() : k_divergent;
}

// The index of the binary operator that is applied last. 0 if there is none, or if `expression` has a top-level `?:`,
// comma or assignment.
size_t find_lowest_precedence_operator(const TokenizedSource& source, TokenRange expression) {
  size_t operator_index = 0;
  for (size_t index = expression.begin; index < expression.end; index = source.skip_balanced(index)) {
    if (source.is_one_of(index, {"?", ","}) || source.is_assignment(index)) {
      return 0;
    }
    const bool is_binary =
        index > expression.begin && source.get_token(index).kind == TokenKind::punctuator &&
        (source.get_token(index - 1).kind != TokenKind::punctuator || source.is_one_of(index - 1, {")", "]"}));
    const int precedence = is_binary ? get_operator_precedence(source[index]) : 0;
    if (precedence != 0 && (operator_index == 0 || precedence <= get_operator_precedence(source[operator_index]))) {
      operator_index = index;
    }
  }
  return operator_index;
}

// The index of the first name that `statement` declares, or 0.
size_t find_first_declarator(const TokenizedSource& source, TokenRange statement) {
  size_t name_count = 0;
  size_t index = statement.begin;
  while (index < statement.end &&
         (source.is_identifier(index) || (name_count > 0 && source.is_one_of(index, {"*", "&", "::"})))) {
    if (source.is_identifier(index) && source[index - 1] != "::") {
      ++name_count;
    }
    index = source.skip_template_arguments(index + 1);
  }
  const bool has_type_and_name = name_count >= 2 && source.is_identifier(index - 1) &&
                                 !source.is_one_of(statement.begin, {"return", "delete", "asm"});
  const bool ends_declarator = index == statement.end || source.is_one_of(index, {"=", ",", "[", "(", "{", ":"});
  return has_type_and_name && ends_declarator ? index - 1 : 0;
}

bool uses_only_thread_index_x(const TokenizedSource& source, TokenRange body) {
  for (size_t index = body.begin; index < body.end; ++index) {
    if (source[index] == "threadIdx" && source[index + 2] != "x") {
      return false;
    }
  }
  return true;
}

} // namespace

UniformityTracker::UniformityTracker(const CodeBase& code, const Callable& callable)
    : m_code(code), m_callable(callable), m_source(*callable.file->source),
      m_has_1d_thread_blocks(uses_only_thread_index_x(m_source, callable.function.body)) {}

const UniformityTracker::Variable* UniformityTracker::find_variable(std::string_view name) const {
  return find_last(m_variables_in_scope, [&](const Variable& variable) { return variable.name == name; });
}

void UniformityTracker::declare(size_t name_index, int divergence_depth, Uniformity value) {
  m_variables_in_scope.push_back({m_source[name_index], name_index, divergence_depth});
  assign(m_source[name_index], divergence_depth, value);
}

void UniformityTracker::assign(std::string_view name, int divergence_depth, Uniformity value) {
  const Variable* variable = find_variable(name);
  // Only some threads execute an assignment that is under more divergent branches than the declaration.
  if (variable == nullptr || divergence_depth > variable->divergence_depth) {
    value = k_divergent;
  }
  const auto [entry, is_new] = m_values.try_emplace({name, variable != nullptr ? variable->token_index : 0}, value);
  m_has_changed = m_has_changed || is_new || entry->second != entry->second.merge(value);
  entry->second = entry->second.merge(value);
}

void UniformityTracker::mark_divergent(const TokenizedSource& source, TokenRange range) {
  const auto is_const = [&](const Variable& variable) {
    const size_t name_index = variable.token_index;
    const TokenRange specifiers{name_index - std::min<size_t>(name_index, 3), name_index};
    return m_source.contains_any(specifiers, {"const"}) && !m_source.is_one_of(name_index - 1, {"*", ","});
  };
  for (size_t index = range.begin; index < range.end; ++index) {
    if (!source.is_identifier(index) || source.is_member_access(index)) {
      continue;
    }
    const Variable* variable = find_variable(source[index]);
    if (variable == nullptr || !is_const(*variable)) {
      assign(source[index], /*divergence_depth=*/0, k_divergent);
    }
  }
}

// A macro that can assign may modify its arguments and any variable in its body.
void UniformityTracker::mark_macro_side_effects(size_t name_index) {
  for (const Definition& definition : m_code.find_visible_definitions(*m_callable.file, m_source[name_index])) {
    if (definition.macro != nullptr &&
        m_code.can_expand_to(*definition.file, definition.macro->body,
                             {"=", "+=", "-=", "*=", "/=", "|=", "&=", "^=", "<<=", ">>=", "++", "--", "asm"})) {
      mark_divergent(*definition.file->source, definition.macro->body);
      mark_divergent(m_source, m_source.get_inner_range(name_index + 1));
    }
  }
}

void UniformityTracker::process_declarations(TokenRange statement, int divergence_depth) {
  const size_t first_name_index = find_first_declarator(m_source, statement);
  if (first_name_index == 0) {
    return;
  }
  const TokenRange specifiers{statement.begin, first_name_index};
  for (TokenRange declarator : m_source.split({first_name_index, statement.end})) {
    while (m_source.is_one_of(declarator.begin, {"*", "&"})) {
      ++declarator.begin;
    }
    const TokenRange initializer{declarator.begin + 2, declarator.end};
    if (m_source[declarator.begin - 1] == "&" && !m_source.contains_any(specifiers, {"const"})) {
      mark_divergent(m_source, {initializer.begin, initializer.begin + 1});
    }
    Uniformity value;
    if (m_source[declarator.begin + 1] == "=") {
      value = evaluate(initializer);
    } else if (declarator.size() != 1 && !m_source.contains_any(specifiers, {"__shared__"})) {
      // A local array or object is per thread, and any call may modify it.
      value = k_divergent;
    }
    declare(declarator.begin, divergence_depth, value);
  }
}

void UniformityTracker::process_assignment(TokenRange statement, size_t index, int divergence_depth) {
  const bool is_prefix =
      m_source.get_token(index - 1).kind == TokenKind::punctuator && !m_source.is_one_of(index - 1, {")", "]"});
  const bool is_increment = m_source.is_one_of(index, {"++", "--"});
  const TokenRange target = is_increment && (is_prefix || index == statement.begin || m_source.is_identifier(index + 1))
                                ? TokenRange{index + 1, index + 2}
                                : TokenRange{m_source.find_operand_start(index - 1), index};
  TokenRange value{index + 1, index + 1};
  while (!is_increment && value.end < statement.end && !m_source.is_one_of(value.end, {",", ")", "]", "}", ";"})) {
    value.end = m_source.skip_balanced(value.end);
  }
  if (!m_source.is_identifier(target.begin)) {
    mark_divergent(m_source, {target.begin, is_increment ? m_source.skip_balanced(target.end) : target.end});
    return;
  }
  Uniformity uniformity = is_under_divergent_condition(statement, index) ? k_divergent : evaluate(value);
  if (m_source[index] != "=" || target.size() != 1) {
    // The result depends on the previous value. Merging with a plain uniform value discards any constant.
    uniformity = uniformity.merge(evaluate(target)).merge(Uniformity());
  }
  assign(m_source[target.begin], divergence_depth, uniformity);
}

void UniformityTracker::process_call(size_t name_index) {
  const TokenRange arguments = m_source.get_inner_range(m_source.skip_template_arguments(name_index + 1));
  const std::vector<Definition> definitions = m_code.find_visible_definitions(*m_callable.file, m_source[name_index]);
  if (m_source.is_member_access(name_index)) {
    mark_divergent(m_source, {m_source.find_operand_start(name_index), m_source.find_operand_start(name_index) + 1});
  }
  const auto takes_arguments_by_value = [](const Definition& definition) {
    const TokenizedSource& definition_source = *definition.file->source;
    return definition.macro != nullptr ||
           !definition_source.contains_any(definition_source.get_inner_range(definition.name_index + 1), {"&"});
  };
  const bool is_built_in = m_source[name_index].starts_with("__") || m_source[name_index].starts_with("atomic") ||
                           m_source[name_index].starts_with("tex") || m_source[name_index].starts_with("make_") ||
                           m_source.is_one_of(name_index, k_pure_functions) ||
                           m_source.is_one_of(name_index, k_uniform_names) ||
                           m_source.is_one_of(name_index, k_collective_functions) ||
                           m_source.is_one_of(name_index, {"printf", "assert", "return"});
  if (definitions.empty() ? !is_built_in : !std::ranges::all_of(definitions, takes_arguments_by_value)) {
    for (const TokenRange argument : m_source.split(arguments)) {
      // Only a variable, or a member or element of one, can be passed by reference.
      if (m_source.find_operand_start(argument.end - 1) == argument.begin) {
        mark_divergent(m_source, {argument.begin, argument.begin + 1});
      }
    }
  }
}

void UniformityTracker::process_statement(TokenRange statement, int divergence_depth) {
  process_declarations(statement, divergence_depth);
  if (m_source.is_one_of(statement.begin, {"asm", "__asm__", "__asm"})) {
    mark_divergent(m_source, statement);
  }
  for (size_t index = statement.begin; index < statement.end; ++index) {
    if (m_source.is_assignment(index) || m_source.is_one_of(index, {"++", "--"})) {
      process_assignment(statement, index, divergence_depth);
    } else if (m_source[index] == "&" && m_source.get_token(index - 1).kind == TokenKind::punctuator &&
               (m_source[index - 1] != ")" || m_source[index - 2] == "*") && m_source[index - 1] != "]") {
      mark_divergent(m_source, {index + 1, m_source.skip_balanced(index + 1)});
    } else if (m_source.is_identifier(index)) {
      if (m_source[m_source.skip_template_arguments(index + 1)] == "(") {
        process_call(index);
      }
      mark_macro_side_effects(index);
    }
  }
}

bool UniformityTracker::is_under_divergent_condition(TokenRange statement, size_t index) const {
  // Scans backwards. `condition_end` is the nearest `?`, `&&` or `||` at the current bracket depth, or 0; its
  // condition starts at the next delimiter.
  size_t condition_end = 0;
  // False after a comma: the operators of an earlier argument do not guard `index`.
  bool is_in_same_argument = true;
  for (size_t begin = index; begin >= statement.begin; --begin) {
    const size_t previous = begin - 1;
    const bool is_group_start = begin == statement.begin || m_source.get_token(previous).matching_bracket > previous;
    if (is_group_start || m_source[previous] == "," || m_source[previous] == "return" ||
        (m_source.is_assignment(previous) && condition_end != 0)) {
      if (condition_end != 0 && evaluate({begin, condition_end}).kind != Uniformity::uniform) {
        return true;
      }
      const bool is_lambda_body = is_group_start && begin != statement.begin && m_source[previous] == "{" &&
                                  m_source.is_one_of(previous - 1, {")", "]", "mutable"});
      if (is_lambda_body) {
        return true;
      }
      condition_end = 0;
      is_in_same_argument = is_group_start || m_source[previous] != ",";
    } else if (m_source.is_one_of(previous, {"?", "&&", "||"}) && condition_end == 0 && is_in_same_argument) {
      condition_end = previous;
    } else if (m_source.get_token(previous).matching_bracket != 0) {
      begin = m_source.get_token(previous).matching_bracket + 1;
    }
  }
  return false;
}

Uniformity UniformityTracker::evaluate(const SourceFile& file, TokenRange expression, int depth) const {
  constexpr int k_max_depth = 100;
  constexpr size_t k_max_step_count = 2'000'000;
  const TokenizedSource& source = *file.source;
  m_step_count += expression.size();
  if (depth > k_max_depth || m_step_count > k_max_step_count) {
    return k_divergent;
  }
  if (const size_t operator_index = find_lowest_precedence_operator(source, expression); operator_index != 0) {
    return combine_uniformity(evaluate(file, {expression.begin, operator_index}, depth + 1), source[operator_index],
                              evaluate(file, {operator_index + 1, expression.end}, depth + 1));
  }
  if (source[expression.begin] == "(" && source.skip_balanced(expression.begin) == expression.end) {
    return evaluate(file, source.get_inner_range(expression.begin), depth + 1);
  }
  if (expression.size() == 3 && source[expression.begin] == "threadIdx") {
    return m_has_1d_thread_blocks && source[expression.begin + 2] == "x" ? Uniformity{Uniformity::lane_linear}
                                                                         : k_divergent;
  }
  if (expression.size() == 1 && source.get_token(expression.begin).kind == TokenKind::number) {
    return {Uniformity::uniform, parse_integer_literal(source[expression.begin])};
  }
  return expression.size() == 1 && source.is_identifier(expression.begin)
             ? evaluate_identifier(file, expression.begin, depth)
             : evaluate_subexpressions(file, expression, depth);
}

Uniformity UniformityTracker::evaluate_subexpressions(const SourceFile& file, TokenRange expression, int depth) const {
  const TokenizedSource& source = *file.source;
  for (size_t index = expression.begin; index < expression.end; index = source.skip_balanced(index)) {
    Uniformity operand;
    if (is_collective_call(source, index) && !source.is_one_of(index - 1, {".", "->", "::"}) &&
        m_code.find_visible_definitions(*m_callable.file, source[index]).empty()) {
      ++index;
    } else if (source.get_token(index).matching_bracket > index) {
      operand = evaluate(file, source.get_inner_range(index), depth + 1);
    } else if (source.is_member_access(index)) {
      operand = source[index + 1] == "(" ? k_divergent : Uniformity();
    } else if (source.is_identifier(index) && !source.is_one_of(index, k_pure_functions)) {
      operand = evaluate_identifier(file, index, depth);
    }
    if (operand.kind != Uniformity::uniform) {
      return k_divergent;
    }
  }
  return {};
}

Uniformity UniformityTracker::evaluate_identifier(const SourceFile& file, size_t index, int depth) const {
  const TokenizedSource& source = *file.source;
  const std::string_view name = source[index];
  const MacroDefinition* macro =
      depth > 0 && !m_callable.function.body.contains(index) ? source.find_enclosing_macro(index) : nullptr;
  if (name == "warpSize") {
    return {Uniformity::uniform, k_warp_size};
  }
  // Macro arguments are evaluated at the expansion site.
  if (source.is_one_of(index, k_uniform_names) ||
      (macro != nullptr && source.contains_any(macro->parameters, {name}))) {
    return {};
  }
  const Variable* variable = find_variable(name);
  const std::vector<Definition> definitions = m_code.find_visible_definitions(*m_callable.file, name);
  const auto value = m_values.find({name, variable != nullptr ? variable->token_index : 0});
  if (value != m_values.end() && (variable != nullptr || std::ranges::none_of(definitions, &Definition::macro))) {
    return source[index + 1] == "(" ? k_divergent : value->second;
  }
  std::optional<Uniformity> merged;
  for (const Definition& definition : definitions) {
    const bool is_function = (*definition.file->source)[definition.name_index + 1] == "(";
    Uniformity uniformity;
    if (definition.macro != nullptr) {
      uniformity = evaluate(*definition.file, definition.macro->body, depth + 1);
    } else if (definition.is_member || is_function || m_callable.is_macro) {
      // A member or a function result may be per thread, and in a macro the name may refer to a local variable.
      uniformity = k_divergent;
    }
    merged = merged.value_or(uniformity).merge(uniformity);
  }
  const bool is_constant = has_no_lowercase(name) && source[index + 1] != "(";
  const bool is_template_parameter =
      m_source.contains_any({m_callable.function.head_index, m_callable.function.name_index}, {name});
  if (is_template_parameter || (is_constant && std::ranges::none_of(definitions, &Definition::macro))) {
    return {};
  }
  return merged.value_or(k_divergent);
}

} // namespace cuvet::migration
