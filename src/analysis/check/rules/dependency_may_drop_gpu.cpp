#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_dependency_may_drop_gpu(const Scenario& scenario) {
  RuleViolations violations;
  const auto arch = scenario.get_arch();
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    const auto release = runtime.declared_requirement != nullptr && arch
                             ? runtime.library->find_first_release_dropping(*arch)
                             : std::nullopt;
    if (!release || arch < find_min_supported_arch(runtime) ||
        !runtime.declared_requirement->allows_at_least(*release)) {
      continue;
    }
    RuleViolation& violation = violations.emplace_back(
        make_inconclusive_violation(scenario, format("it allows a {} version that does not support {}",
                                                     runtime.library->display_name, scenario.gpu->model.name)));
    violation.path = runtime.path;
    violation.evidence = {
        format("it depends on {}, and installers select the newest matching version",
               runtime.declared_requirement->text),
        format("{} {} and later do not support {}", runtime.library->display_name, release->str(), arch->to_string())};
    violation.fix_candidates = {{format("depend on {}<{}, or have users of this GPU install that",
                                        runtime.declared_requirement->name, release->str())}};
  }
  return violations;
}

} // namespace

Rule make_dependency_may_drop_gpu_rule() {
  return {.id = RuleId::dependency_may_drop_gpu,
          .description =
              "A requirement of a wheel or conda package allows library versions that support this GPU and later "
              "versions that do not, as with cuDNN and Pascal. The version that a user will install is unknown.",
          .find_violations = find_dependency_may_drop_gpu};
}

} // namespace cuvet
