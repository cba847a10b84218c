#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_jit_forced(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::jit_forced)) {
    const std::string& name = scenario.jit.force_variable;
    violations.push_back(
        make_module_load_failure(scenario, group,
                                 {format("{} is set, so the driver ignores SASS (cubin)", name),
                                  format("{} has {}", group.describe_owner(), group.describe_device_code())},
                                 {propose_unset_variable(name)}));
  }
  return violations;
}

} // namespace

Rule make_jit_forced_rule() {
  return {.id = RuleId::jit_forced,
          .description =
              "`CUDA_FORCE_PTX_JIT=1` makes the driver ignore SASS (cubin), and a module has no PTX for this GPU.",
          .find_violations = find_jit_forced};
}

} // namespace cuvet
