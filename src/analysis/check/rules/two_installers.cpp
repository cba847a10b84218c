#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_two_installers(const Scenario& scenario) {
  const DriverInstallers& installers = scenario.host.installers;
  if (!installers.has_runfile || installers.packages.empty() || scenario.host.is_container) {
    return {};
  }
  return {{.is_warning = true,
           .message = format("the driver was installed both by NVIDIA's .run installer and by {}",
                             format_list(installers.packages, 3)),
           .path = "/usr/bin/nvidia-uninstall",
           .fix_candidates = {{"remove the .run installation, then reinstall the packages", "sudo nvidia-uninstall"}}}};
}

} // namespace

Rule make_two_installers_rule() {
  return {.id = RuleId::two_installers,
          .description = "NVIDIA's .run installer and the distribution's packages have both installed a driver. Each "
                         "overwrites the other's files, and the next upgrade leaves files of different versions.",
          .find_violations = find_two_installers,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
