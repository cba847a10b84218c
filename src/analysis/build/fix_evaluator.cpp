#include "analysis/build/fix_evaluator.hpp"

#include <numeric>

namespace cuvet::project {
namespace {

void append_flag(CompileCommand& command, FlagKind kind, const std::string& value) {
  command.flags.push_back({kind, TrackedString(value), TrackedString(value)});
}

void replace_architectures(CompileCommand& command, const std::vector<Arch>& archs) {
  std::erase_if(command.flags, [](const Flag& flag) { return flag.is_architecture(); });
  for (const Arch arch : archs) {
    append_flag(command, FlagKind::gencode_architecture, get_virtual_arch(arch).to_string("compute_"));
    append_flag(command, FlagKind::gencode_code, arch.to_string());
  }
  append_flag(command, FlagKind::gencode_code, get_virtual_arch(archs.back()).to_string("compute_"));
}

bool edits_command(const BuildOverride& change) {
  return !change.architectures.empty() || change.arch_rename || change.compresses_for_speed ||
         !change.host_compiler_path.empty() || !change.removed_include_directory.empty();
}

CompileCommand apply_command_edits(CompileCommand command, const BuildOverride& change) {
  if (!change.architectures.empty()) {
    replace_architectures(command, change.architectures);
  }
  if (change.arch_rename) {
    const std::string old_suffix = format("_{}", change.arch_rename->old_number);
    const TrackedString new_suffix(format("_{}", change.arch_rename->new_number));
    for (Flag& flag : command.flags) {
      if (flag.is_architecture()) {
        flag.value = flag.value.replace_all(old_suffix, new_suffix);
      }
    }
  }
  if (change.compresses_for_speed) {
    std::erase_if(command.flags, [](const Flag& flag) {
      return flag.kind == FlagKind::option && contains(flag.value.str(), "-compress-mode");
    });
    append_flag(command, FlagKind::option, "--compress-mode=speed");
  }
  if (!change.host_compiler_path.empty()) {
    append_flag(command, FlagKind::host_compiler, change.host_compiler_path);
  }
  if (!change.removed_include_directory.empty()) {
    std::erase_if(command.flags, [&](const Flag& flag) {
      return flag.kind >= FlagKind::include_directory && flag.kind <= FlagKind::system_include_directory &&
             flag.value.str() == change.removed_include_directory;
    });
  }
  return command;
}

// The same selection as --cuda makes.
ToolkitSelection apply_toolkit_override(const ToolkitSelection& original, const BuildOverride& change) {
  if (!change.cuda_version || !original.version) {
    return original;
  }
  return {.version = change.cuda_version,
          .installation = change.installation,
          .replaced_installation = original.is_requested() ? original.replaced_installation : original.installation,
          .reason = SelectionReason::requested};
}

// An error or warning that becomes an informational note counts as resolved.
bool is_violation_resolved(const ViolationKey& key, Severity severity, const ViolationSummaries& after) {
  return std::ranges::none_of(after, [&](const ViolationSummary& summary) {
    const bool is_informational = summary.severity == Severity::note && !summary.is_inconclusive;
    return summary.key == key && (!is_informational || severity == Severity::note);
  });
}

bool is_error_summary(const ViolationSummary& summary) { return summary.severity == Severity::error; }

bool is_inconclusive_summary(const ViolationSummary& summary) { return summary.is_inconclusive; }

bool has_new_violation(const ViolationSummaries& before, const ViolationSummaries& after,
                       bool (*is_relevant)(const ViolationSummary&)) {
  return std::ranges::any_of(after, [&](const ViolationSummary& summary) {
    return is_relevant(summary) && std::ranges::none_of(before, [&](const ViolationSummary& old_summary) {
             return is_relevant(old_summary) && old_summary.key == summary.key;
           });
  });
}

// Another compiler or include path is evaluated on existing files. Every other change relies on the tables.
bool uses_only_existing_files(const BuildOverride& change, const BuildScenario& scenario) {
  return scenario.toolkit.installation != nullptr &&
         (!change.host_compiler_path.empty() || !change.removed_include_directory.empty());
}

} // namespace

ViolationSummaries summarize_violations(const std::vector<EvaluatedViolation>& results) {
  ViolationSummaries summaries;
  summaries.reserve(results.size());
  for (const EvaluatedViolation& result : results) {
    summaries.push_back({result.key, result.violation.severity, result.violation.is_inconclusive});
  }
  return summaries;
}

bool BuildFixEvaluator::consume_budget(size_t cost) {
  m_remaining_budget -= std::min(cost, m_remaining_budget);
  return m_remaining_budget != 0;
}

ViolationSummaries BuildFixEvaluator::evaluate_scenario(size_t scenario_index, const BuildOverride& change,
                                                        std::optional<size_t> target_index, bool has_violation) {
  const BuildScenario& original = m_scenarios[scenario_index];
  const auto evaluate_command = [&](const CompileCommand& command) {
    MachineFacts facts = original.machine;
    if (change.driver_branch && target_index) {
      facts.targets[*target_index].driver = Driver::make_for_version(*change.driver_branch);
    }
    BuildScenario scenario =
        m_resolver.resolve_command(command, facts, apply_toolkit_override(original.toolkit, change));
    scenario.target_coverage = original.target_coverage;
    const auto results = evaluate_build_rules(scenario);
    consume_budget(command.flags.size() + results.size());
    return summarize_violations(results);
  };
  if (has_violation && edits_command(change)) {
    return evaluate_command(apply_command_edits(original.command, change));
  }
  const auto [entry, is_new] =
      m_cache.try_emplace({change.cuda_version, change.installation, change.driver_branch,
                           change.driver_branch ? target_index : std::nullopt, scenario_index});
  if (is_new) {
    entry->second = evaluate_command(original.command);
  }
  return entry->second;
}

BuildFixEvaluator::Outcome BuildFixEvaluator::evaluate_override(const BuildOverride& change, Severity severity,
                                                                const ViolationOccurrences& occurrences) {
  if (m_remaining_budget == 0) {
    return Outcome::unconfirmed;
  }
  std::vector<size_t> affected_indexes;
  if (change.cuda_version || change.driver_branch) {
    affected_indexes.resize(m_scenarios.size());
    std::iota(affected_indexes.begin(), affected_indexes.end(), size_t{0});
  } else {
    for (const auto& occurrence : occurrences) {
      affected_indexes.push_back(occurrence.first);
    }
  }

  const std::optional<size_t> target_index = occurrences.begin()->second.target_index;
  bool is_resolved = true;
  bool has_new_error = false;
  bool has_new_unknown = false;
  for (const size_t index : affected_indexes) {
    if (!consume_budget(1 + m_baselines[index].size())) {
      return Outcome::unconfirmed;
    }
    const auto occurrence = occurrences.find(index);
    const bool has_violation = occurrence != occurrences.end();
    const ViolationSummaries after = evaluate_scenario(index, change, target_index, has_violation);
    is_resolved = is_resolved && (!has_violation || is_violation_resolved(occurrence->second, severity, after));
    has_new_error = has_new_error || has_new_violation(m_baselines[index], after, is_error_summary);
    has_new_unknown = has_new_unknown || has_new_violation(m_baselines[index], after, is_inconclusive_summary);
  }
  if (has_new_error) {
    // A fix that replaces one error with another may be the first of two necessary steps.
    return is_resolved && severity == Severity::error ? Outcome::unconfirmed : Outcome::harmful;
  }
  return is_resolved && !has_new_unknown ? Outcome::confirmed : Outcome::unconfirmed;
}

std::vector<Fix> BuildFixEvaluator::evaluate_fixes(const BuildRuleViolation& violation,
                                                   const ViolationOccurrences& occurrences) {
  const BuildScenario& first_scenario = m_scenarios[occurrences.begin()->first];
  std::vector<Fix> fixes;
  for (const BuildFixCandidate& candidate : violation.fix_candidates) {
    std::vector<Outcome> outcomes;
    outcomes.reserve(candidate.overrides.size());
    for (const BuildOverride& change : candidate.overrides) {
      outcomes.push_back(evaluate_override(change, violation.severity, occurrences));
    }
    const auto are_all_outcomes = [&](Outcome expected) {
      return !outcomes.empty() && std::ranges::all_of(outcomes, [&](Outcome outcome) { return outcome == expected; });
    };
    if (are_all_outcomes(Outcome::harmful)) {
      continue;
    }
    Basis basis = Basis::suggested;
    if (are_all_outcomes(Outcome::confirmed)) {
      basis = uses_only_existing_files(candidate.overrides[0], first_scenario) ? Basis::verified : Basis::modelled;
    }
    fixes.push_back({candidate.summary, candidate.command, basis});
  }
  return fixes;
}

Basis evaluate_architecture_fix(const std::vector<TargetGpu>& targets, const std::vector<Arch>& archs,
                                const std::vector<Version>& cuda_versions) {
  if (archs.empty() || cuda_versions.empty()) {
    return Basis::suggested;
  }
  CompileCommand command;
  replace_architectures(command, archs);
  const MachineFacts facts{.targets = targets};
  for (const Version cuda : cuda_versions) {
    BuildScenario scenario{command, facts, {.version = cuda}, plan_code(command, cuda, {})};
    scenario.target_coverage.resize(targets.size());
    const ViolationSummaries summaries = summarize_violations(evaluate_build_rules(scenario));
    if (std::ranges::any_of(summaries, is_error_summary) || std::ranges::any_of(summaries, is_inconclusive_summary)) {
      return Basis::suggested;
    }
  }
  return Basis::modelled;
}

} // namespace cuvet::project
