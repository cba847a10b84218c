#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"
#include "cuda/toolkit.hpp"

namespace cuvet {
namespace {

RuleViolations find_known_faulty_pair(const Scenario& scenario) {
  std::vector<Version> cuda_versions;
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    cuda_versions.push_back(runtime.version.value_or(Version()));
  }
  if (scenario.process.is_generic_program()) {
    for (const auto& toolkit : scenario.host.tools.toolkits) {
      cuda_versions.push_back(toolkit.version);
    }
  }
  RuleViolations violations;
  const auto driver_version = scenario.driver ? scenario.driver->version : std::nullopt;
  for (const DriverToolkitBug& bug : get_driver_toolkit_bugs()) {
    if (driver_version >= bug.first_affected_driver && driver_version < bug.first_fixed_driver &&
        contains_value(cuda_versions, bug.toolkit)) {
      violations.push_back({.is_warning = true,
                            .message = format("with {} and CUDA {}, {}", scenario.driver->get_display_name(),
                                              bug.toolkit.str(), bug.description),
                            .discriminator = std::string(bug.description),
                            .evidence = {format("source: {}", bug.source)},
                            .fix_candidates = {{std::string(bug.fix)}}});
    }
  }
  return violations;
}

} // namespace

Rule make_known_faulty_pair_rule() {
  return {.id = RuleId::known_faulty_pair,
          .description = "A bug has been reported for this combination of driver and toolkit or runtime. "
                         "data/faulty_pairs.csv lists the reports.",
          .find_violations = find_known_faulty_pair};
}

} // namespace cuvet
