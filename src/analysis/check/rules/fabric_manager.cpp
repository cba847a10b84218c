#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_fabric_manager_failure(const Scenario& scenario) {
  const Host& host = scenario.host;
  const NvSwitchFabric& fabric = host.fabric;
  if (!scenario.process.needs_driver || scenario.gpu == nullptr || fabric.switch_count == 0 || host.is_container ||
      !host.kernel_driver) {
    return {};
  }
  const bool has_version_mismatch = fabric.manager_version && fabric.manager_version != host.kernel_driver->version;
  if (fabric.manager_state == ServiceState::running ||
      (fabric.manager_state == ServiceState::unknown && !has_version_mismatch)) {
    return {};
  }
  const bool is_missing = fabric.manager_state == ServiceState::not_installed;
  std::string cause = is_missing ? "fabric manager is not installed" : "fabric manager is not running";
  if (has_version_mismatch) {
    cause = format("fabric manager is {}, and works only with that driver version", fabric.manager_version->str());
  }
  RuleViolation violation = make_unreachable_gpu_failure(scenario, cause, CudaStatus::system_not_ready);
  violation.evidence = {format("this machine has {} NVSwitch devices", fabric.switch_count)};
  if (has_version_mismatch || is_missing) {
    violation.fix_candidates = {
        {format("install and start the fabric manager of {}", host.kernel_driver->get_display_name()),
         find_system_install_command(scenario, "fabric-manager")}};
  } else {
    violation.fix_candidates = {{"start it", "sudo systemctl enable --now nvidia-fabricmanager"}};
  }
  return {violation};
}

} // namespace

Rule make_fabric_manager_rule() {
  return {.id = RuleId::fabric_manager,
          .description = "On a machine with NVSwitches, CUDA does not initialize until fabric manager, with exactly "
                         "the driver's version, has configured them. A container cannot see the host's fabric manager, "
                         "so the rule is skipped there.",
          .find_violations = find_fabric_manager_failure};
}

} // namespace cuvet
