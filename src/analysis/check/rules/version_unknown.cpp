#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_version_unknown(const Scenario& scenario) {
  if (!scenario.process.needs_driver || scenario.gpu == nullptr || scenario.process.is_generic_program()) {
    return {};
  }
  RuleViolations violations;
  const auto add_violation = [&](const std::string& path, const std::string& missing_fact) {
    violations.push_back(make_inconclusive_violation(scenario, missing_fact));
    violations.back().path = path;
  };
  if (!scenario.get_arch()) {
    add_violation("", format("the architecture of {} is not known", scenario.gpu->model.name));
    violations.back().fix_candidates = {{"specify its architecture, as in --target sm_120"}};
  }
  if (!scenario.driver && scenario.host.platform != HostPlatform::linux_pc) {
    add_violation("", "the driver version is unknown");
  }
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    if (runtime.has_unknown_version()) {
      add_violation(runtime.path, format("the version of the CUDA runtime in {} is unknown", runtime.path));
    } else if (runtime.version && scenario.driver &&
               scenario.driver->supports_runtime(*runtime.version) == Tristate::unknown) {
      add_violation(runtime.path, format("{}, and {} is newer than cuvet's tables", format_runtime_use(runtime),
                                         scenario.driver->get_display_name()));
    }
  }
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::ptx_support_unknown)) {
    add_violation(group.get_object().path,
                  format("PTX {} and {} are both newer than cuvet's tables",
                         group.get_first_module().selected_image.ptx_version.str(), format_active_driver(scenario)));
  }
  return violations;
}

} // namespace

Rule make_version_unknown_rule() {
  return {.id = RuleId::version_unknown,
          .description =
              "The verdict depends on a value that the files do not contain or that is newer than cuvet's tables: the "
              "GPU's architecture, the driver or runtime version, or what a new driver supports.",
          .find_violations = find_version_unknown};
}

} // namespace cuvet
