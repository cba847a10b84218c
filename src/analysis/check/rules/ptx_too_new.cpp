#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"
#include "cuda/toolkit.hpp"

namespace cuvet {
namespace {

RuleViolations find_ptx_too_new(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::ptx_too_new)) {
    const Version ptx_version = group.get_first_module().selected_image.ptx_version;
    const auto toolkit = find_toolkit_for_ptx(ptx_version);
    FixCandidates candidates;
    if (!scenario.jit.force_variable.empty()) {
      candidates.push_back(propose_unset_variable(scenario.jit.force_variable));
    }
    append_all(candidates, propose_rebuild_for_gpu(scenario, group.get_object()));
    append_all(candidates, propose_driver_upgrade(scenario));
    const Driver driver = scenario.driver.value_or(Driver::make_newest_for_gpu(scenario.get_arch().value_or(Arch())));
    violations.push_back(make_module_load_failure(
        scenario, group,
        {group.describe_jit_reason(scenario),
         format("that PTX is version {}{}", ptx_version.str(), toolkit ? ", from CUDA " + toolkit->str() : ""),
         format("{} supports PTX up to {}", format_active_driver(scenario), driver.max_ptx_version.str())},
        candidates));
  }
  return violations;
}

} // namespace

Rule make_ptx_too_new_rule() {
  return {.id = RuleId::ptx_too_new,
          .description =
              "A module can run only from its PTX, and the PTX ISA version is newer than the driver can JIT-compile. "
              "nvcc emits its own PTX version for every target, and minor version compatibility does not cover PTX. "
              "The driver selects the PTX with the highest compatible architecture, and does not fall back to another.",
          .find_violations = find_ptx_too_new};
}

} // namespace cuvet
