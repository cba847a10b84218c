#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_cubin_too_new(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::cubin_too_new)) {
    FixCandidates candidates = propose_rebuild_for_driver(scenario, group.get_object().path);
    append_all(candidates, propose_driver_upgrade(scenario));
    violations.push_back(
        make_module_load_failure(scenario, group,
                                 {format("the cubin in {} was built with CUDA {}", group.get_object().path,
                                         group.get_object().binary->toolkit_version.value_or(Version()).str()),
                                  format("{} is for CUDA {}", format_active_driver(scenario),
                                         scenario.driver.value_or(Driver()).cuda_version.str())},
                                 candidates));
  }
  return violations;
}

} // namespace

Rule make_cubin_too_new_rule() {
  return {.id = RuleId::cubin_too_new,
          .description =
              "A cubin that the program loads through the driver API was built with a newer CUDA major version than "
              "the driver supports. No CUDA runtime checks the version first, so the driver rejects the cubin. This is "
              "based on public reports (CUDA 12 code on driver 470), not on a measurement.",
          .find_violations = find_cubin_too_new};
}

} // namespace cuvet
