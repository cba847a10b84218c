#pragma once

#include "analysis/build/build_scenario.hpp"
#include "analysis/build/fix_candidates.hpp"
#include "cuda/toolkit.hpp"
#include "diagnostics/rule_id.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::project {

/// What a rule found in one command.
struct BuildRuleViolation {
  Severity severity = Severity::error;
  /// The flag to change. Null if the cause is at `origin`, or in the machine at `path`.
  const Flag* flag = nullptr;
  SourceOffset origin;
  std::string path;
  std::string message;
  std::vector<std::string> evidence;
  BuildFixCandidates fix_candidates;
  /// A fact is missing, so the verdict is unknown.
  bool is_inconclusive = false;
  /// An element of the scenario's `machine.targets`, or null.
  const TargetGpu* target = nullptr;
  std::optional<int> cuda_error;
};

using BuildRuleViolations = std::vector<BuildRuleViolation>;

struct BuildRule {
  RuleId id;
  /// What the rule detects and why that matters. docs/rules.md is generated from these.
  std::string_view description;
  /// Null for a rule of `cuvet flags`.
  BuildRuleViolations (*find_violations)(const BuildScenario&) = nullptr;
  /// The rule also runs if the toolkit's version is unknown.
  bool runs_without_toolkit = false;
};

/// Root causes first.
const std::vector<BuildRule>& get_build_rules();

/// One violation from `make_violation` for each rejected architecture whose error is `kind`.
BuildRuleViolations collect_arch_violations(const BuildScenario& scenario, ArchErrorKind kind,
                                            BuildRuleViolation (*make_violation)(const BuildScenario&,
                                                                                 const RejectedArch&));

} // namespace cuvet::project
