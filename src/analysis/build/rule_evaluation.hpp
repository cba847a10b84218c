#pragma once

#include "analysis/build/rule.hpp"

namespace cuvet::project {

/// Identifies a violation across evaluations of the same command with different overrides.
struct ViolationKey {
  /// The index in get_build_rules().
  size_t rule_index = 0;
  std::string flag_value;
  /// The index in MachineFacts::targets.
  std::optional<size_t> target_index;
  std::optional<int> cuda_error;

  bool operator==(const ViolationKey&) const = default;
};

struct EvaluatedViolation {
  ViolationKey key;
  /// Its severity is lowered if the flag is conditional or the command is optional.
  BuildRuleViolation violation;
  /// The severity that the rule reported.
  Severity original_severity = Severity::error;
};

/// Runs every build rule on `scenario`.
std::vector<EvaluatedViolation> evaluate_build_rules(const BuildScenario& scenario);

} // namespace cuvet::project
