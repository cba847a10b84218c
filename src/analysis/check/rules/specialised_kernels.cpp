#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_specialised_kernels(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group :
       collect_unloadable_modules_if(scenario, [](const DeviceCodeCoverage&, const UnloadableModule& module) {
         return module.is_arch_specific;
       })) {
    violations.push_back({.message = format("{} has {} for other GPUs only, which it presumably does not launch on {}",
                                            group.get_object().path, format_count(group.modules.size(), "module"),
                                            scenario.gpu->model.name),
                          .path = group.get_object().path,
                          .evidence = group.format_kernel_lines(2)});
  }
  return violations;
}

} // namespace

Rule make_specialised_kernels_rule() {
  return {.id = RuleId::specialised_kernels,
          .description = "A module has no device code for this GPU, but was built for specific other GPUs: it has only "
                         "`a` or `f` targets, or its kernel or file names contain an architecture. Other modules are "
                         "compatible, so the program most likely selects among them at run time.",
          .find_violations = find_specialised_kernels};
}

} // namespace cuvet
