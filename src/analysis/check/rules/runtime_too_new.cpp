#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_runtime_too_new(const Scenario& scenario) {
  const RuntimeDependency* runtime = find_incompatible_runtime(scenario, scenario.driver);
  if (runtime == nullptr || !scenario.driver) {
    return {};
  }
  RuleViolation violation =
      make_failure_violation(scenario, CudaStatus::insufficient_driver, "the driver is too old for its CUDA runtime");
  violation.path = runtime->path;
  const auto min_driver = find_min_driver_for_runtime(runtime->version.value_or(Version()));
  violation.evidence = {
      format_runtime_use(*runtime) + (min_driver ? format(", which needs driver {} or newer", min_driver->str()) : ""),
      format("{} is for CUDA {}", format_active_driver(scenario), scenario.driver->cuda_version.str())};
  violation.fix_candidates = propose_driver_upgrade(scenario);
  append_all(violation.fix_candidates, propose_rebuild_for_driver(scenario, runtime->dependent_path));
  if (runtime->dependent_path.empty()) {
    violation.fix_candidates.push_back(
        {format("use its build for CUDA {}", scenario.driver->cuda_version.get_major())});
  }
  return {violation};
}

} // namespace

Rule make_runtime_too_new_rule() {
  return {.id = RuleId::runtime_too_new,
          .description =
              "A CUDA runtime in the process needs a newer driver. From CUDA 11 on, any driver for the same major "
              "version is sufficient; before that, the minimum is the driver released with the toolkit.",
          .find_violations = find_runtime_too_new,
          .subsumed_rules = {RuleId::ptx_too_new, RuleId::zstd_needs_newer_driver, RuleId::cubin_too_new}};
}

} // namespace cuvet
