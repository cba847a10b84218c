// Collects the commands that the goals of a makefile would run if every target were out of date.

#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/make/make.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

struct MakeInvocation {
  std::string directory;
  /// Empty for the default names: GNUmakefile, makefile and Makefile.
  std::string makefile_path;
  TrackedStrings goals;
  VariableMap environment;
  VariableMap overrides;
  bool is_optional = false;
};

struct MakeRuleMatch {
  const MakeRule* rule = nullptr;
  TrackedString stem;
};

void run_make(ReaderContext& context, const MakeInvocation& invocation, std::set<std::string>& visited_invocations);

// Parses "make -C DIR -f FILE NAME=VALUE GOAL".
MakeInvocation parse_make_arguments(MakeInvocation invocation, const TrackedStrings& command) {
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i].str();
    const size_t equals = word.find('=');
    if (word.starts_with("-C") || word.starts_with("-f") || word.starts_with("--directory=")) {
      std::string value = word.substr(word[1] == '-' ? equals + 1 : 2);
      if (word.size() == 2 && i + 1 < command.size()) {
        value = command[++i].str();
      }
      if (word[1] == 'f') {
        invocation.makefile_path = value;
      } else {
        invocation.directory = resolve_path_from(invocation.directory, value);
      }
    } else if (equals != k_npos && word[0] != '-') {
      invocation.overrides[word.substr(0, equals)] = command[i].slice(equals + 1);
    } else if (word[0] != '-' && !parse_number(word)) {
      invocation.goals.push_back(command[i]);
    }
  }
  return invocation;
}

class GoalWalker {
public:
  GoalWalker(Makefile& makefile, const MakeInvocation& invocation, std::set<std::string>& visited_invocations)
      : m_makefile(makefile), m_invocation(invocation), m_visited_invocations(visited_invocations),
        m_is_optional(invocation.is_optional), m_exported_variables(makefile.collect_exported_variables()) {
    for (MakeRule& rule : makefile.rules) {
      convert_suffix_rule(rule);
    }
    m_source_directories =
        (". " + makefile.expand_variable("VPATH") + " " + makefile.expand_variable(".vpath")).split_fields(": \t");
    // A recipe may define rules with $(eval), which would invalidate pointers into makefile.rules.
    m_rules = std::move(makefile.rules);
    for (const MakeRule& rule : m_rules) {
      for (const TrackedString& target : rule.targets) {
        m_rules_by_target[contains(target.str(), "%") ? "%" : normalize_path(target.str())].push_back(&rule);
      }
    }
  }

  void walk() {
    for (const TrackedString& goal : m_invocation.goals.empty() ? find_default_goal() : m_invocation.goals) {
      visit_target(goal);
    }
    m_is_optional = m_is_optional || !m_has_unknown_prerequisite;
    for (const MakeRule& rule : m_rules) {
      if (!rule.targets.empty() && !rule.recipe.empty() && !m_used_rules.contains(&rule)) {
        const TrackedString& target = rule.targets[0];
        try {
          run_with_target_variables(target, [&] { run_recipe({&rule, "%"}, target, rule.prerequisites); });
        } catch (const SyntaxError& error) {
          // The recipe may not expand without a real target. If the step budget is exhausted, this throws again.
          m_makefile.context.consume_step_budget(error.origin);
        }
      }
    }
  }

private:
  // Converts the suffix rule ".cu.o:" to "%.o: %.cu".
  static void convert_suffix_rule(MakeRule& rule) {
    const TrackedStrings suffixes =
        rule.targets.size() == 1 && rule.targets[0][0] == '.' ? rule.targets[0].split_fields(".") : TrackedStrings();
    if (suffixes.size() == 2 && rule.prerequisites.empty() && !contains(rule.targets[0].str(), "/")) {
      rule.targets = {"%." + suffixes[1]};
      rule.prerequisites = {"%." + suffixes[0]};
    }
  }

  TrackedStrings find_default_goal() {
    if (TrackedStrings goals = m_makefile.expand_variable(".DEFAULT_GOAL").split_fields(); !goals.empty()) {
      return goals;
    }
    for (const MakeRule& rule : m_rules) {
      for (const TrackedString& target : rule.targets) {
        if (!contains(target.str(), "%") && (target[0] != '.' || contains(target.str(), "/"))) {
          return {target};
        }
      }
    }
    return {};
  }

  bool can_find_source(const std::string& source) const {
    return std::ranges::any_of(m_source_directories, [&](const TrackedString& directory) {
      return m_makefile.context.files.exists(
          resolve_path_from(resolve_path_from(m_makefile.directory, directory.str()), source));
    });
  }

  // Returns the first matching pattern rule whose source exists or has a rule. Otherwise returns all matching rules,
  // because the source may be generated.
  std::vector<MakeRuleMatch> find_pattern_rules(const TrackedString& target) {
    std::vector<MakeRuleMatch> matches;
    for (const MakeRule* rule : m_rules_by_target["%"]) {
      for (const TrackedString& pattern : rule->targets) {
        const auto stem =
            rule->recipe.empty() || pattern.str() == "%"
                ? std::nullopt
                : match_pattern_stem(normalize_path(pattern.str()), TrackedString(normalize_path(target.str())));
        if (!stem) {
          continue;
        }
        const std::string source =
            rule->prerequisites.empty() ? "" : normalize_path(rule->prerequisites[0].replace_all("%", *stem).str());
        if (source.empty() || m_rules_by_target.contains(source) || can_find_source(source)) {
          return {{rule, *stem}};
        }
        matches.push_back({rule, *stem});
      }
    }
    const bool is_source_file =
        m_makefile.context.files.exists(resolve_path_from(m_makefile.directory, target.str())) &&
        !target.str().ends_with(".o");
    if (is_source_file) {
      matches.clear();
    }
    return matches;
  }

  void run_with_target_variables(const TrackedString& target, const std::function<void()>& body) {
    std::optional<ScopedValue<decltype(m_makefile.variables)>> variables_scope;
    for (size_t i = 0; i < m_makefile.target_assignments.size(); ++i) {
      const MakeTargetAssignment target_assignment = m_makefile.target_assignments[i];
      if (match_pattern_stem(target_assignment.target, target)) {
        if (!variables_scope) {
          m_makefile.context.consume_step_budget(target.get_origin(), m_makefile.variables.size() * 64);
          variables_scope.emplace(m_makefile.variables, m_makefile.variables);
        }
        m_makefile.try_assign(target_assignment.assignment);
      }
    }
    body();
  }

  void visit_target(const TrackedString& target) {
    const std::string name = normalize_path(target.str());
    m_has_unknown_prerequisite = m_has_unknown_prerequisite || target.has_unknown();
    if (!m_visited_targets.insert(name).second) {
      return;
    }
    const auto nesting_guard = m_makefile.context.enter_nested_scope(target.get_origin());
    const ScopedValue optional_scope(m_is_optional, m_is_optional || target.is_conditional());
    std::vector<MakeRuleMatch> matches;
    if (const auto entry = m_rules_by_target.find(name); entry != m_rules_by_target.end()) {
      for (const MakeRule* rule : entry->second) {
        matches.push_back({rule, match_pattern_stem(rule->static_pattern, target).value_or(TrackedString())});
      }
    }
    if (std::ranges::all_of(matches, [](const MakeRuleMatch& match) { return match.rule->recipe.empty(); }) &&
        m_implicit_chain_depth < 2) {
      const auto patterns = find_pattern_rules(target);
      matches.insert(matches.begin(), patterns.begin(), patterns.end());
    }
    const ScopedValue chain_depth_scope(m_implicit_chain_depth,
                                        m_rules_by_target.contains(name) ? 0 : m_implicit_chain_depth + 1);
    run_with_target_variables(target, [&] {
      TrackedStrings prerequisites;
      for (const auto& [rule, stem] : matches) {
        for (const TrackedString& prerequisite : rule->prerequisites) {
          prerequisites.push_back(prerequisite.replace_all("%", stem));
        }
      }
      for (const TrackedString& prerequisite : prerequisites) {
        visit_target(prerequisite);
      }
      for (const MakeRuleMatch& match : matches) {
        run_recipe(match, target, prerequisites);
      }
    });
  }

  void run_recipe(const MakeRuleMatch& match, const TrackedString& target, const TrackedStrings& prerequisites) {
    m_used_rules.insert(match.rule);
    if (match.rule->recipe.empty()) {
      return;
    }
    const TrackedString all_prerequisites = join_tracked(prerequisites, " ");
    const TrackedString first_prerequisite =
        match.rule->prerequisites.empty() ? TrackedString() : match.rule->prerequisites[0].replace_all("%", match.stem);
    const VariableMap automatic_variables = {{"@", target},
                                             {"<", first_prerequisite},
                                             {"^", all_prerequisites},
                                             {"+", all_prerequisites},
                                             {"?", all_prerequisites},
                                             {"*", match.stem},
                                             {"@D", TrackedString(get_parent_directory(target.str()))},
                                             {"@F", get_file_name(target.str())}};
    m_makefile.run_with_variables(automatic_variables, [&] {
      for (const TrackedString& line : match.rule->recipe) {
        for (const TrackedString& script : m_makefile.expand(line).replace_all("\\\n", " ").split_fields("\n")) {
          run_script(script.slice(script.str().find_first_not_of("@-+ \t")), target, line.get_origin());
        }
      }
    });
  }

  void run_script(const TrackedString& script, const TrackedString& target, SourceOffset origin) {
    ReaderContext& context = m_makefile.context;
    context.consume_step_budget(origin, script.size() * 4);
    const bool is_script_optional = m_is_optional || origin.is_conditional != 0;
    std::string directory = m_makefile.directory;
    for (ShellCommand& command : parse_shell_commands(context, script, m_exported_variables)) {
      TrackedStrings& words = command.words;
      // A recipe's loop exists to be run, so an error in its body is not demoted.
      const bool is_optional = is_script_optional || command.is_in_branch;
      if (words[0].str() == "cd" && words.size() > 1) {
        directory = resolve_path_from(directory, words[1].str());
      } else if (is_one_of(get_program_name(words[0].str()), {"make", "gmake"})) {
        const MakeInvocation invocation = parse_make_arguments({.directory = directory,
                                                                .environment = m_exported_variables,
                                                                .overrides = m_invocation.overrides,
                                                                .is_optional = is_optional},
                                                               words);
        // A loop over subdirectories is the usual form of recursive make, so it is reported even if it may be empty.
        if (is_character_in(k_unknown_marker, invocation.directory) && !is_script_optional && !command.is_in_branch) {
          context.add_diagnostic(origin, "cannot evaluate the directory of this recursive make command");
        }
        run_make(context, invocation, m_visited_invocations);
      } else {
        add_command_line(context,
                         {.build_system = BuildSystem::make,
                          .origin = origin,
                          .directory = directory,
                          .scope = target.to_display_string(),
                          .is_optional = is_optional},
                         std::move(words), m_exported_variables);
      }
    }
  }

  Makefile& m_makefile;
  const MakeInvocation& m_invocation;
  std::set<std::string>& m_visited_invocations;
  bool m_is_optional;
  VariableMap m_exported_variables;
  TrackedStrings m_source_directories;
  std::vector<MakeRule> m_rules;
  /// Pattern rules are under "%".
  std::map<std::string, std::vector<const MakeRule*>> m_rules_by_target;
  std::set<std::string> m_visited_targets;
  std::set<const MakeRule*> m_used_rules;
  /// The number of consecutive targets that only pattern rules name.
  int m_implicit_chain_depth = 0;
  /// A prerequisite is unknown, so any rule may be reachable.
  bool m_has_unknown_prerequisite = false;
};

// Derives commands from flag variables, for a makefile fragment or a makefile whose rules are in a missing file.
void add_commands_from_variables(Makefile& makefile, bool is_optional) {
  std::vector<std::string> names;
  for (const auto& [name, variable] : makefile.variables) {
    const std::string& value = variable.value.str();
    if (variable.origin == "file" &&
        (contains(value, "sm_") || contains(value, "compute_") || contains(name, "NVCC"))) {
      names.push_back(name);
    }
  }
  for (const std::string& name : names) {
    TrackedStrings command = split_shell_words(makefile.expand_variable(name));
    if (!command.empty() && command[0][0] == '-') {
      const SourceOffset origin = command[0].get_origin();
      const TrackedString nvcc = makefile.expand_variable("NVCC").strip_whitespace();
      command.insert(command.begin(), classify_compiler(nvcc.str()) ? nvcc : "nvcc");
      add_command_line(makefile.context,
                       {.build_system = BuildSystem::make,
                        .origin = origin,
                        .directory = makefile.directory,
                        .scope = name,
                        .is_optional = is_optional,
                        .is_compiler_check = true},
                       std::move(command));
    }
  }
}

void run_make(ReaderContext& context, const MakeInvocation& invocation, std::set<std::string>& visited_invocations) {
  std::string file = invocation.makefile_path;
  for (const char* default_name : {"GNUmakefile", "makefile", "Makefile"}) {
    if (file.empty() && context.files.exists(resolve_path_from(invocation.directory, default_name))) {
      file = default_name;
    }
  }
  const std::string path = resolve_path_from(invocation.directory, file);
  // The first invocation already added the rules of all other goals as optional.
  const std::string key = invocation.is_optional ? path : path + " " + join_tracked(invocation.goals, " ").str();
  const bool is_visited = !visited_invocations.insert(key).second;
  visited_invocations.insert(path);
  if (file.empty() || is_visited || !context.files.exists(path)) {
    return;
  }
  context.run_catching_errors(path, [&] {
    const auto nesting_guard = context.enter_nested_scope({});
    const size_t initial_command_count = context.project.commands.size();
    const size_t initial_diagnostic_count = context.project.diagnostics.size();
    Makefile makefile(context, invocation.directory, invocation.environment, invocation.overrides);
    makefile.variables["MAKECMDGOALS"] = {join_tracked(invocation.goals, " "), /*is_recursive=*/false};
    makefile.include_file(file);
    const bool is_incomplete = makefile.rules.empty() || context.project.diagnostics.size() > initial_diagnostic_count;
    GoalWalker(makefile, invocation, visited_invocations).walk();
    if (is_incomplete && !context.has_nvcc_command_from(initial_command_count)) {
      add_commands_from_variables(makefile, invocation.is_optional);
    }
  });
}

} // namespace

void read_makefile(ReaderContext& context, const std::string& path) {
  std::set<std::string> visited_invocations;
  run_make(context,
           {.directory = get_parent_directory(path),
            .makefile_path = std::string(get_file_name(path)),
            .overrides = context.definitions},
           visited_invocations);
}

} // namespace cuvet::project
