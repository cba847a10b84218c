#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/make/make.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

// Keeps each backslash-newline in its logical line, because recipes and variables treat it differently.
TrackedStrings split_logical_lines(const TrackedString& text) {
  TrackedStrings lines;
  size_t begin = 0;
  for (size_t end = 0; end <= text.size(); ++end) {
    const bool is_continued = end > 0 && text[end - 1] == '\\' && (end < 2 || text[end - 2] != '\\');
    if (end == text.size() || (text[end] == '\n' && !is_continued)) {
      lines.push_back(text.slice(begin, end - begin));
      begin = end + 1;
    }
  }
  return lines;
}

TrackedString strip_make_comment(const TrackedString& line) {
  size_t hash = find_outside_references(line, "#");
  while (hash != k_npos && hash > 0 && line[hash - 1] == '\\') {
    hash = find_outside_references(line, "#", hash + 1);
  }
  TrackedStrings parts = line.slice(0, hash).replace_all("\\#", "#").replace_all("\\\n", "\n").split_fields("\n");
  if (parts.size() > 1) {
    for (TrackedString& part : parts) {
      part = part.strip_whitespace();
    }
  }
  const TrackedString joined = join_tracked(parts, " ");
  return joined.slice(joined.str().find_first_not_of(k_whitespace));
}

std::string get_first_word(const TrackedString& line) { return line.str().substr(0, line.str().find_first_of(" \t(")); }

TrackedString strip_first_word(const TrackedString& line) {
  return line.slice(get_first_word(line).size()).strip_whitespace();
}

// The begin and end offsets of the assignment operator, or nullopt if `line` has none.
std::optional<std::pair<size_t, size_t>> find_assignment_operator(const TrackedString& line) {
  const size_t offset = find_outside_references(line, ":=");
  const size_t equals = offset == k_npos ? offset : line.str().find_first_not_of(':', offset);
  if (line[equals] != '=') {
    return std::nullopt;
  }
  const bool has_modifier = offset == equals && offset > 0 && is_character_in(line[offset - 1], "+?!");
  return std::pair(has_modifier ? offset - 1 : offset, equals + 1);
}

} // namespace

class Makefile::Parser {
public:
  Parser(Makefile& makefile, const TrackedString& text) : m_makefile(makefile), m_lines(split_logical_lines(text)) {}

  void parse() {
    for (; m_line_index < m_lines.size(); ++m_line_index) {
      const ScopedValue conditional_scope(m_makefile.m_is_conditional,
                                          m_makefile.m_is_conditional || is_branch_active() == Tristate::unknown);
      parse_line(m_lines[m_line_index]);
    }
    if (!m_branches.empty()) {
      throw SyntaxError(m_branches.back().origin, "missing 'endif'");
    }
  }

private:
  struct Branch {
    SourceOffset origin;
    Tristate is_parent_active;
    Tristate is_taken;
    /// Whether this branch or an earlier one of the same conditional is taken.
    Tristate is_any_taken;
  };

  Tristate is_branch_active() const {
    return m_branches.empty() ? Tristate::yes
                              : combine_and(m_branches.back().is_parent_active, m_branches.back().is_taken);
  }

  void parse_line(const TrackedString& raw_line) {
    if (raw_line[0] == '\t' && m_current_rule_index) {
      if (is_branch_active() != Tristate::no) {
        m_makefile.rules[*m_current_rule_index].recipe.push_back(
            raw_line.slice(1).make_conditional(m_makefile.m_is_conditional));
      }
      return;
    }
    const TrackedString line = strip_make_comment(raw_line);
    if (line.empty() || try_parse_conditional(line) || try_parse_define(line) || is_branch_active() == Tristate::no) {
      return;
    }
    m_current_rule_index.reset();
    if (!m_makefile.try_assign(line) && !try_parse_directive(line)) {
      parse_rule(line, raw_line[0] == '\t');
    }
  }

  Tristate compare_operands(const TrackedString& operands) {
    const size_t comma = find_outside_references(operands, ",");
    TrackedStrings sides;
    if (operands[0] == '(' && comma != k_npos && contains(operands.str(), ")")) {
      sides = {operands.slice(1, comma - 1), operands.slice(comma + 1, operands.str().rfind(')') - comma - 1)};
    } else if (const size_t end = operands.str().find(operands[0], 1);
               contains("\"'", operands.str().substr(0, 1)) && end != k_npos) {
      const TrackedString second_operand = operands.slice(end + 1).strip_whitespace();
      sides = {operands.slice(1, end - 1), second_operand.slice(1, second_operand.size() - 2)};
    } else {
      throw SyntaxError(operands.get_origin(), "invalid syntax in conditional; expected (A,B) or two quoted values");
    }
    const TrackedString left = m_makefile.expand(sides[0].strip_whitespace());
    const TrackedString right = m_makefile.expand(sides[1].strip_whitespace());
    const bool is_certainly_unequal = (left.empty() || right.empty()) &&
                                      std::ranges::any_of((left + right).split_fields(), &TrackedString::is_certain);
    return make_tristate(left.str() == right.str(), is_certainly_unequal || (left + right).is_certain());
  }

  Tristate evaluate_condition(const TrackedString& line) {
    const std::string word = get_first_word(line);
    Tristate result = Tristate::no;
    if (word.ends_with("eq")) {
      result = compare_operands(strip_first_word(line));
    } else if (const MakeVariable* variable =
                   m_makefile.find_variable(m_makefile.expand(strip_first_word(line)).str())) {
      result = make_tristate(!variable->value.empty(), variable->value.get_origin().is_conditional == 0 &&
                                                           variable->value[0] != k_unknown_marker);
    }
    return word.starts_with("ifn") ? negate_tristate(result) : result;
  }

  bool try_parse_conditional(const TrackedString& line) {
    const std::string word = get_first_word(line);
    if (is_one_of(word, {"ifeq", "ifneq", "ifdef", "ifndef"})) {
      const Tristate is_taken = is_branch_active() == Tristate::no ? Tristate::no : evaluate_condition(line);
      m_branches.push_back({line.get_origin(), is_branch_active(), is_taken, is_taken});
      return true;
    }
    if (word != "else" && word != "endif") {
      return false;
    }
    if (m_branches.empty()) {
      throw SyntaxError(line.get_origin(), format("'{}' without a matching conditional", word));
    }
    Branch& branch = m_branches.back();
    if (word == "endif") {
      m_branches.pop_back();
      return true;
    }
    const TrackedString rest = strip_first_word(line);
    const bool needs_evaluation =
        rest.starts_with("if") && branch.is_parent_active != Tristate::no && branch.is_any_taken != Tristate::yes;
    const Tristate condition = needs_evaluation ? evaluate_condition(rest) : Tristate::yes;
    branch.is_taken = combine_and(negate_tristate(branch.is_any_taken), condition);
    branch.is_any_taken = combine_or(branch.is_any_taken, condition);
    return true;
  }

  bool try_parse_define(const TrackedString& line) {
    const TrackedString rest = is_one_of(get_first_word(line), {"override", "export"}) ? strip_first_word(line) : line;
    if (get_first_word(rest) != "define" || strip_first_word(rest)[0] == '=') {
      return false;
    }
    TrackedStrings body;
    int depth = 1;
    while (true) {
      if (++m_line_index == m_lines.size()) {
        throw SyntaxError(line.get_origin(), "missing 'endef'");
      }
      const std::string word = get_first_word(m_lines[m_line_index].strip_whitespace());
      if (word == "define") {
        ++depth;
      } else if (word == "endef" && --depth == 0) {
        break;
      }
      body.push_back(m_lines[m_line_index]);
    }
    if (is_branch_active() != Tristate::no) {
      const TrackedString head = strip_first_word(rest);
      m_makefile.try_assign(head + (find_assignment_operator(head) ? "" : "=") + join_tracked(body, "\n"));
    }
    return true;
  }

  bool try_parse_directive(const TrackedString& line) {
    const std::string word = get_first_word(line);
    if (!is_one_of(word, {"include", "-include", "sinclude", "export", "unexport", "vpath", "undefine", "load"})) {
      return false;
    }
    const TrackedStrings names = m_makefile.expand(strip_first_word(line)).split_fields();
    m_makefile.m_exports_all = m_makefile.m_exports_all || (word == "export" && names.empty());
    for (const TrackedString& name : names) {
      if (word.ends_with("include")) {
        process_include(name, word == "include");
      } else if (word == "export") {
        m_makefile.m_exported_names.insert(name.str());
      } else if (word == "vpath") {
        m_makefile.variables[".vpath"].value += " " + name;
      } else if (word == "undefine") {
        m_makefile.variables.erase(name.str());
      }
    }
    return true;
  }

  void process_include(const TrackedString& name, bool is_required) {
    const auto nesting_guard = m_makefile.context.enter_nested_scope(name.get_origin());
    const FileSystem& files = m_makefile.context.files;
    auto paths = files.expand_glob(name.str(), m_makefile.directory);
    // make uses a pattern without matches literally, as for $(CURDIR)/config.mk in a directory named "proj[1]".
    if (paths.empty() && files.exists(resolve_path_from(m_makefile.directory, name.str()))) {
      paths.push_back(name.str());
    }
    const ScopedValue conditional_scope(m_makefile.m_is_conditional,
                                        m_makefile.m_is_conditional || name.is_conditional());
    for (const std::string& path : paths) {
      // Generated dependency files are large and set no variables.
      if (!path.ends_with(".d")) {
        m_makefile.include_file(path);
      }
    }
    if (paths.empty() && is_required && !m_makefile.m_is_conditional && !name.str().ends_with(".d")) {
      m_makefile.m_has_missing_include = true;
      m_makefile.context.add_diagnostic(name.get_origin(),
                                        format("the included file {} does not exist", name.to_display_string()));
    }
  }

  void parse_rule(const TrackedString& line, bool is_indented) {
    const size_t semicolon = find_outside_references(line, ";");
    const size_t unexpanded_colon = find_outside_references(line, ":");
    if (const TrackedString rest = line.slice(unexpanded_colon + 1).strip_whitespace();
        unexpanded_colon != k_npos && find_assignment_operator(rest.slice(0, find_outside_references(rest, ";")))) {
      for (const TrackedString& target : m_makefile.expand(line.slice(0, unexpanded_colon)).split_fields()) {
        m_makefile.target_assignments.push_back({target.str(), rest.make_conditional(m_makefile.m_is_conditional)});
      }
      return;
    }
    const TrackedString expanded = m_makefile.expand(line.slice(0, semicolon));
    const size_t colon = expanded.str().find(':');
    if (colon == k_npos) {
      if (!expanded.strip_whitespace().empty() && expanded.is_certain() && !m_makefile.m_is_conditional) {
        throw SyntaxError(
            line.get_origin(),
            is_indented
                ? "recipe line outside a rule"
                : "missing separator: expected a rule, assignment or directive; a recipe line must begin with a tab");
      }
      return;
    }
    const TrackedStrings parts =
        (" " + expanded.slice(colon + (expanded[colon + 1] == ':' ? 2 : 1)) + " ").split_fields(":");
    MakeRule rule{expanded.slice(0, colon).split_fields(), parts.back().split_fields(" \t|"),
                  parts.size() > 1 ? parts[0].strip_whitespace().str() : ""};
    if (semicolon != k_npos) {
      rule.recipe.push_back(line.slice(semicolon + 1).make_conditional(m_makefile.m_is_conditional));
    }
    m_current_rule_index = m_makefile.rules.size();
    m_makefile.rules.push_back(std::move(rule));
  }

  Makefile& m_makefile;
  TrackedStrings m_lines;
  size_t m_line_index = 0;
  std::vector<Branch> m_branches;
  /// The rule that the next recipe line belongs to.
  std::optional<size_t> m_current_rule_index;
};

Makefile::Makefile(ReaderContext& reader_context, std::string working_directory, VariableMap inherited,
                   const VariableMap& overrides)
    : context(reader_context), directory(std::move(working_directory)), m_inherited_variables(std::move(inherited)) {
  variables["CURDIR"] =
      variables["PWD"] = {TrackedString(make_absolute_path(context.files, directory)), /*is_recursive=*/false};
  for (const auto& [name, value] : overrides) {
    variables[name] = {.value = value, .origin = "command line"};
  }
}

void Makefile::include_file(const std::string& path) {
  variables["MAKEFILE_LIST"].value += TrackedString(" " + path);
  parse(context.load_text(resolve_path_from(directory, path)));
}

void Makefile::parse(const TrackedString& text) {
  context.consume_step_budget(text.get_origin(), text.size() * 8);
  Parser(*this, text).parse();
}

bool Makefile::try_assign(const TrackedString& line) {
  const auto operator_range = find_assignment_operator(line);
  if (!operator_range) {
    return false;
  }
  const TrackedStrings head = expand(line.slice(0, operator_range->first)).split_fields();
  const auto has_modifier = [&](std::string_view word) {
    return std::ranges::find(head, word, &TrackedString::str) < head.end() - 1;
  };
  if (head.empty()) {
    return true;
  }
  const TrackedString value = line.slice(line.str().find_first_not_of(" \t", operator_range->second));
  const ScopedValue conditional_scope(m_is_conditional,
                                      m_is_conditional || line.get_origin(operator_range->first).is_conditional != 0);
  store_variable(head.back().str(), line[operator_range->first], value, has_modifier("override"));
  if (has_modifier("export")) {
    m_exported_names.insert(head.back().str());
  }
  return true;
}

// `assignment_operator` is the first character of =, :=, +=, ?= or !=.
void Makefile::store_variable(const std::string& name, char assignment_operator, const TrackedString& value,
                              bool is_override) {
  const MakeVariable* existing = find_variable(name);
  const MakeVariable old_variable = existing != nullptr ? *existing : MakeVariable();
  const bool is_conditionally_defined = existing != nullptr && old_variable.value.get_origin().is_conditional != 0;
  if (!is_override && (old_variable.origin == "command line" || old_variable.origin == "override")) {
    return;
  }
  if (assignment_operator == '?' && existing != nullptr && !is_conditionally_defined) {
    return;
  }
  const bool is_append = assignment_operator == '+';
  MakeVariable variable{.value = value,
                        .is_recursive =
                            is_append ? old_variable.is_recursive : !is_character_in(assignment_operator, ":!"),
                        .origin = is_override ? "override" : "file"};
  if (!variable.is_recursive) {
    variable.value =
        assignment_operator == '!' ? simulate_shell_output(context, expand(value), directory) : expand(value);
  }
  if (is_append) {
    variable.value = old_variable.value + (old_variable.value.empty() ? "" : " ") +
                     variable.value.make_conditional(m_is_conditional);
  } else if (m_is_conditional || (assignment_operator == '?' && is_conditionally_defined)) {
    const bool needs_expansion = old_variable.is_recursive && !variable.is_recursive;
    variable.value = merge_conditional_assignment(needs_expansion ? expand(old_variable.value) : old_variable.value,
                                                  variable.value, " ");
  }
  context.consume_step_budget(value.get_origin(), variable.value.size() / 8);
  variables[name] = std::move(variable);
}

VariableMap Makefile::collect_exported_variables() {
  VariableMap environment = m_inherited_variables;
  std::set<std::string> names = m_exported_names;
  for (const auto& [name, variable] : variables) {
    const bool is_inherited = context.find_environment_variable(name, m_inherited_variables) != nullptr;
    if ((m_exports_all && !contains(variable.value.str(), "$(1)") && variable.origin != "automatic") || is_inherited) {
      names.insert(name);
    }
  }
  for (const std::string& name : names) {
    if (find_variable(name) != nullptr) {
      environment[name] = expand_variable(name);
    }
  }
  return environment;
}

} // namespace cuvet::project
