#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_minor_version_compatibility(const Scenario& scenario) {
  const auto& driver = scenario.driver;
  const RuntimeDependency* runtime = find_first(scenario.runtimes, [&](const RuntimeDependency& dependency) {
    return driver && dependency.version > driver->cuda_version && !dependency.is_lower_bound &&
           driver->supports_runtime(dependency.version.value_or(Version())) == Tristate::yes;
  });
  if (runtime == nullptr || !driver) {
    return {};
  }
  return {{.message = format("{}, and {} is for CUDA {}: only API calls added after that version will fail",
                             format_runtime_use(*runtime), driver->get_display_name(), driver->cuda_version.str()),
           .path = runtime->path}};
}

} // namespace

Rule make_minor_version_compatibility_rule() {
  return {.id = RuleId::minor_version_compatibility,
          .description =
              "The CUDA runtime is newer than the driver, within one major version. Minor version compatibility allows "
              "this, except for API calls that are newer than the driver, which return error 36.",
          .find_violations = find_minor_version_compatibility};
}

} // namespace cuvet
