#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_arch_malformed_violation(const BuildScenario& scenario, const RejectedArch& rejected) {
  // make_torch_architecture_flags appends "?" to a TORCH_CUDA_ARCH_LIST entry without a dot.
  const bool lacks_dot = rejected.flag->value.str().ends_with('?');
  return {.message = lacks_dot ? "torch writes an architecture with a dot, as in 8.6" : rejected.reason,
          .fix_candidates = {suggest_architectures(scenario)}};
}

BuildRuleViolations find_arch_malformed(const BuildScenario& scenario) {
  return collect_arch_violations(scenario, ArchErrorKind::malformed, make_arch_malformed_violation);
}

} // namespace

BuildRule make_arch_malformed_rule() {
  return {RuleId::arch_malformed,
          "An architecture is misspelt or does not exist, or `-arch`, `-code` and `-gencode` are combined in a way "
          "that nvcc refuses.",
          find_arch_malformed};
}

} // namespace cuvet::project
