#include "analysis/build/rule_evaluation.hpp"

namespace cuvet::project {
namespace {

ViolationKey make_violation_key(size_t rule_index, const BuildRuleViolation& violation, const MachineFacts& machine) {
  ViolationKey key{.rule_index = rule_index, .cuda_error = violation.cuda_error};
  if (violation.flag != nullptr) {
    key.flag_value = violation.flag->value.str();
  }
  if (violation.target != nullptr) {
    key.target_index = static_cast<size_t>(violation.target - machine.targets.data());
  }
  return key;
}

void lower_severity_if_uncertain(BuildRuleViolation& violation, const CompileCommand& command) {
  const bool is_conditional =
      violation.flag != nullptr ? violation.flag->full_text.is_conditional() : violation.origin.is_conditional != 0;
  if (is_conditional && violation.severity != Severity::note) {
    violation.is_inconclusive = violation.severity == Severity::error;
    violation.severity = Severity::note;
    violation.evidence.emplace_back("this applies only under a condition that cuvet cannot evaluate");
  } else if (command.is_optional && violation.severity == Severity::error) {
    violation.severity = Severity::warning;
    violation.evidence.emplace_back("this command may not be reachable from the default target");
  }
  // An optional command does not affect the verdict.
  if (command.is_optional) {
    violation.is_inconclusive = false;
  }
}

} // namespace

std::vector<EvaluatedViolation> evaluate_build_rules(const BuildScenario& scenario) {
  const std::vector<BuildRule>& rules = get_build_rules();
  std::vector<EvaluatedViolation> results;
  for (size_t rule_index = 0; rule_index < rules.size(); ++rule_index) {
    const BuildRule& rule = rules[rule_index];
    if (rule.find_violations == nullptr || (!scenario.toolkit.version && !rule.runs_without_toolkit)) {
      continue;
    }
    for (BuildRuleViolation& violation : rule.find_violations(scenario)) {
      ViolationKey key = make_violation_key(rule_index, violation, scenario.machine);
      const Severity original_severity = violation.severity;
      lower_severity_if_uncertain(violation, scenario.command);
      results.push_back({std::move(key), std::move(violation), original_severity});
    }
  }
  return results;
}

} // namespace cuvet::project
