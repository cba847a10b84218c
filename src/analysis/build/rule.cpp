#include "analysis/build/rule.hpp"

namespace cuvet::project {

BuildRuleViolations collect_arch_violations(const BuildScenario& scenario, ArchErrorKind kind,
                                            BuildRuleViolation (*make_violation)(const BuildScenario&,
                                                                                 const RejectedArch&)) {
  BuildRuleViolations violations;
  const RejectedArch* previous = nullptr;
  for (const RejectedArch& rejected : scenario.code_plan.rejected_archs) {
    // If the arch= of a -gencode is rejected, its code= values are the same mistake.
    const bool is_duplicate =
        previous != nullptr && rejected.flag->kind == FlagKind::gencode_code &&
        previous->flag->full_text.get_origin().position == rejected.flag->full_text.get_origin().position &&
        previous->error_kind == rejected.error_kind;
    if (rejected.error_kind == kind && !is_duplicate) {
      violations.push_back(make_violation(scenario, rejected));
      violations.back().flag = rejected.flag;
    }
    previous = &rejected;
  }
  return violations;
}

} // namespace cuvet::project
