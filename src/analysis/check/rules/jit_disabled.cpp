#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_jit_disabled(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::jit_disabled)) {
    const std::string& name = scenario.jit.disable_variable;
    FixCandidates candidates = {propose_unset_variable(name)};
    append_all(candidates, propose_rebuild_for_gpu(scenario, group.get_object()));
    violations.push_back(make_module_load_failure(
        scenario, group, {group.describe_jit_reason(scenario), format("{}=1 disables PTX JIT compilation", name)},
        candidates));
  }
  return violations;
}

} // namespace

Rule make_jit_disabled_rule() {
  return {
      .id = RuleId::jit_disabled,
      .description =
          "A module can run on this GPU only from its PTX, and `CUDA_DISABLE_PTX_JIT=1` disables PTX JIT compilation.",
      .find_violations = find_jit_disabled};
}

} // namespace cuvet
