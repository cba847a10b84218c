#include "analysis/build/check_build.hpp"

#include "analysis/build/fix_evaluator.hpp"
#include "analysis/check/result_summary.hpp"
#include "analysis/check/rules/registry.hpp"

#include <set>

namespace cuvet::project {
namespace {

constexpr size_t k_max_listed_scopes = 4;

std::string replace_unknown_markers(const std::string& text) {
  return replace_all(text, {&k_unknown_marker, 1}, "...");
}

std::string format_command_scope(const CompileCommand& command) {
  return command.source_path.empty() ? command.scope : format("{} in {}", command.source_path, command.scope);
}

void set_finding_location(Finding& finding, const SourceManager& sources, SourceOffset origin) {
  if (const SourceRange location = sources.locate(origin); location.is_in_file()) {
    finding.path = location.source->name;
    finding.line = location.line;
    finding.message = format("{}: {}", location.to_string(), finding.message);
    finding.evidence.insert(finding.evidence.begin(), "| " + sources.extract_line_excerpt(origin));
  } else if (location.source != nullptr) {
    finding.message = format("{}: {}", location.to_string(), finding.message);
  }
}

class BuildFindingCollector {
public:
  explicit BuildFindingCollector(const SourceManager& sources) : m_sources(sources) {}

  void add(size_t scenario_index, const CompileCommand& command, EvaluatedViolation result) {
    BuildRuleViolation& violation = result.violation;
    const bool has_flag_origin = violation.flag != nullptr && violation.flag->get_origin().position != 0;
    const SourceOffset origin = has_flag_origin ? violation.flag->get_origin() : violation.origin;
    const Severity severity = violation.severity;
    const bool is_inconclusive = violation.is_inconclusive;

    // The line is not part of the key for a generated file, which repeats each setting on many lines.
    const SourceBuffer* source = m_sources.find_source(origin);
    const int line = source != nullptr && source->kind == SourceKind::file ? m_sources.locate(origin).line : 0;
    const auto [position, is_new] =
        m_entry_index_by_key.try_emplace({result.key.rule_index, source, line, violation.message}, m_entries.size());
    if (is_new) {
      m_entries.emplace_back();
    }
    // An entry keeps only the commands with the highest severity, which is the lowest enumerator.
    Entry& entry = m_entries[position->second];
    if (is_new || severity < entry.violation.severity) {
      entry = {result.key.rule_index, origin, std::move(violation)};
    } else if (severity > entry.violation.severity) {
      return;
    }
    entry.violation.is_inconclusive = entry.violation.is_inconclusive || is_inconclusive;
    entry.occurrences.emplace(scenario_index, std::move(result.key));
    if (!command.scope.empty() && !command.is_compiler_check &&
        entry.seen_scopes.insert(format_command_scope(command)).second) {
      entry.scopes.push_back(format_command_scope(command));
    }
  }

  std::vector<Finding> finalize(BuildFixEvaluator& fix_evaluator) && {
    std::ranges::stable_sort(m_entries, {},
                             [](const Entry& entry) { return std::pair(entry.violation.severity, entry.rule_index); });
    std::vector<Finding> findings;
    findings.reserve(m_entries.size());
    for (Entry& entry : m_entries) {
      findings.push_back(to_finding(entry, fix_evaluator.evaluate_fixes(entry.violation, entry.occurrences)));
    }
    return findings;
  }

private:
  struct Entry {
    size_t rule_index = 0;
    SourceOffset origin;
    BuildRuleViolation violation;
    ViolationOccurrences occurrences;
    std::vector<std::string> scopes;
    std::set<std::string> seen_scopes;
  };

  Finding to_finding(Entry& entry, std::vector<Fix> fixes) const {
    BuildRuleViolation& violation = entry.violation;
    Finding finding{.rule = cuvet::to_string(get_build_rules()[entry.rule_index].id),
                    .severity = violation.severity,
                    .cuda_error = violation.cuda_error,
                    .message = replace_unknown_markers(violation.message),
                    .path = violation.path,
                    .evidence = std::move(violation.evidence),
                    .fixes = std::move(fixes),
                    .undecided = violation.is_inconclusive};
    for (Fix& fix : finding.fixes) {
      fix.summary = replace_unknown_markers(fix.summary);
    }
    if (violation.target != nullptr) {
      finding.target = violation.target->label;
      finding.machines = violation.target->machine_names;
    }
    set_finding_location(finding, m_sources, entry.origin);
    if (violation.flag != nullptr && !violation.flag->is_architecture()) {
      const SourceRange value_location = m_sources.locate(violation.flag->value.get_origin());
      if (value_location.source != nullptr &&
          value_location.to_string() != m_sources.locate(entry.origin).to_string()) {
        finding.evidence.push_back("the value comes from " + value_location.to_string());
      }
    }
    if (!entry.scopes.empty() && entry.origin.position != 0) {
      finding.evidence.push_back("this affects " + format_list(entry.scopes, k_max_listed_scopes));
    }
    return finding;
  }

  const SourceManager& m_sources;
  std::vector<Entry> m_entries;
  std::map<std::tuple<size_t, const SourceBuffer*, int, std::string>, size_t> m_entry_index_by_key;
};

Finding make_parse_finding(const ParseDiagnostic& diagnostic, const SourceManager& sources) {
  const SourceRange location = sources.locate(diagnostic.origin);
  if (diagnostic.is_error) {
    Finding finding =
        make_finding(make_unreadable_input_violation(location.is_in_file() ? location.to_string() : diagnostic.path,
                                                     diagnostic.message),
                     "");
    finding.path = location.is_in_file() ? location.source->name : diagnostic.path;
    finding.line = location.is_in_file() ? std::optional(location.line) : std::nullopt;
    return finding;
  }
  Finding finding{.rule = cuvet::to_string(RuleId::not_evaluated),
                  .severity = Severity::note,
                  .message = diagnostic.message,
                  .undecided = true};
  set_finding_location(finding, sources, diagnostic.origin);
  return finding;
}

// The values of `toolkit_reason` in JSON.
std::string format_selection_reason(SelectionReason reason) {
  switch (reason) {
  case SelectionReason::none: break;
  case SelectionReason::on_path: return "in use";
  case SelectionReason::default_directory: return "in its usual place";
  case SelectionReason::named_by_project: return "named by the project";
  case SelectionReason::named_by_headers: return "named by its headers";
  case SelectionReason::requested: return "asked for";
  }
  return {};
}

Verdict compute_command_verdict(const ViolationSummaries& violations) {
  Verdict verdict = Verdict::runs;
  for (const ViolationSummary& violation : violations) {
    if (violation.severity == Severity::error) {
      return Verdict::fails;
    }
    if (violation.is_inconclusive) {
      verdict = Verdict::unknown;
    }
  }
  return verdict;
}

BuildResult make_build_result(const BuildScenario& scenario, Verdict verdict) {
  const ToolkitSelection& toolkit = scenario.toolkit;
  BuildResult result{.verdict = verdict,
                     .cuda = toolkit.version ? to_major_minor(*toolkit.version).str() : "",
                     .toolkit_path = toolkit.installation != nullptr ? toolkit.installation->path : "",
                     .toolkit_reason = format_selection_reason(toolkit.reason),
                     .host_compiler = scenario.compiler ? scenario.compiler->format_name() : ""};
  if (scenario.command.has_device_code) {
    std::vector<FatbinEntry> images = scenario.code_plan.module.images;
    std::ranges::sort(images, {}, [](const FatbinEntry& image) { return std::pair(image.kind, image.arch); });
    for (const FatbinEntry& image : images) {
      result.architectures.push_back(image.get_arch_name());
    }
  }
  return result;
}

// Commands without device code, and compiler checks, are listed only if there are no others.
std::vector<BuildResult> collect_build_results(const std::vector<BuildScenario>& scenarios,
                                               const std::vector<Verdict>& verdicts) {
  if (scenarios.empty()) {
    return {};
  }
  const auto compute_rank = [](const BuildScenario& scenario) {
    return std::pair(scenario.command.has_device_code, !scenario.command.is_compiler_check);
  };
  const auto best_rank = compute_rank(*std::ranges::max_element(scenarios, {}, compute_rank));
  std::vector<BuildResult> results;
  std::map<std::tuple<std::string, std::string, std::string, std::vector<std::string>, Verdict>, size_t> result_indexes;
  for (size_t i = 0; i < scenarios.size(); ++i) {
    if (compute_rank(scenarios[i]) != best_rank) {
      continue;
    }
    BuildResult new_result = make_build_result(scenarios[i], verdicts[i]);
    const auto [position, is_new] = result_indexes.try_emplace(
        {new_result.cuda, new_result.toolkit_path, new_result.host_compiler, new_result.architectures, verdicts[i]},
        results.size());
    if (is_new) {
      results.push_back(std::move(new_result));
    }
    BuildResult& result = results[position->second];
    const CompileCommand& command = scenarios[i].command;
    result.commands += command.occurrence_count;
    if (!command.scope.empty() && (result.scopes.empty() || result.scopes.back() != format_command_scope(command))) {
      result.scopes.push_back(format_command_scope(command));
    }
  }
  return results;
}

// Reading every installed toolkit and compiler is slow, and only the fixes of errors and warnings need them.
std::vector<EvaluatedViolation> evaluate_with_installed_tools(const BuildScenario& scenario, BuildMachine& machine) {
  std::vector<EvaluatedViolation> results = evaluate_build_rules(scenario);
  const bool needs_fixes = std::ranges::any_of(
      results, [](const EvaluatedViolation& result) { return result.original_severity != Severity::note; });
  if (needs_fixes && machine.load_installed_tools()) {
    return evaluate_build_rules(scenario);
  }
  return results;
}

} // namespace

BuildReport check_build(const Project& project, BuildMachine& machine, std::optional<Version> requested_version) {
  BuildScenarioResolver resolver(machine);
  const std::vector<BuildScenario> scenarios = resolver.resolve_project(project, requested_version);
  BuildFindingCollector collector(project.sources);
  std::vector<ViolationSummaries> baselines;
  std::vector<Verdict> verdicts;
  for (size_t i = 0; i < scenarios.size(); ++i) {
    std::vector<EvaluatedViolation> results = evaluate_with_installed_tools(scenarios[i], machine);
    baselines.push_back(summarize_violations(results));
    verdicts.push_back(compute_command_verdict(baselines.back()));
    for (EvaluatedViolation& result : results) {
      collector.add(i, scenarios[i].command, std::move(result));
    }
  }

  BuildReport report{.files = project.build_files,
                     .verdict = verdicts.empty() ? Verdict::no_cuda : std::ranges::min(verdicts),
                     .results = collect_build_results(scenarios, verdicts)};
  for (const ParseDiagnostic& diagnostic : project.diagnostics) {
    report.findings.push_back(make_parse_finding(diagnostic, project.sources));
    report.verdict = std::min(report.verdict, Verdict::unknown);
  }
  BuildFixEvaluator fix_evaluator(resolver, scenarios, baselines);
  append_all(report.findings, std::move(collector).finalize(fix_evaluator));
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  return report;
}

} // namespace cuvet::project
