#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_gpu_bound_to_other_driver(const Scenario& scenario) {
  const Host& host = scenario.host;
  if (!scenario.process.needs_driver || scenario.gpu == nullptr || !scenario.gpu->is_bound_to_other_driver()) {
    return {};
  }
  const std::string& bound_driver = scenario.gpu->bound_driver;
  // nouveau is the Linux default, so it is not the cause when NVIDIA's driver is not installed.
  const bool is_driver_installed = host.kernel_driver || !host.kernel.module_file.path.empty() ||
                                   host.installers.has_runfile || scenario.libcuda.state != LibcudaState::missing;
  if (!is_driver_installed && bound_driver == "nouveau") {
    return {};
  }
  RuleViolation violation = make_unreachable_gpu_failure(
      scenario, format("the GPU is bound to {}, not to NVIDIA's kernel module", bound_driver));
  violation.evidence = {format("{} is at {} on the PCI bus", scenario.gpu->model.name, scenario.gpu->bus_id)};
  if (bound_driver == "nouveau" || to_lowercase(bound_driver).starts_with("nova")) {
    const std::string initrd_command = find_system_install_command(scenario, "initrd");
    violation.fix_candidates = {
        {"blacklist nouveau and nova, rebuild the initramfs, and reboot",
         "printf 'blacklist %s\\n' nouveau nova nova_core nova_drm | sudo tee /etc/modprobe.d/nvidia-only.conf" +
             (initrd_command.empty() ? "" : " && " + initrd_command)}};
  } else {
    violation.fix_candidates = {{format("unless it is reserved for a virtual machine, remove its {} binding from "
                                        "/etc/modprobe.d and the kernel command line, and reboot",
                                        bound_driver)}};
  }
  return {violation};
}

} // namespace

Rule make_gpu_held_rule() {
  return {.id = RuleId::gpu_held,
          .description = "The GPU is bound to another kernel driver, such as nouveau, nova or vfio-pci. It is not "
                         "reported if another GPU is usable.",
          .find_violations = find_gpu_bound_to_other_driver,
          .subsumed_rules = {RuleId::secure_boot, RuleId::kernel_module_missing, RuleId::libcuda_missing,
                             RuleId::gpus_missing}};
}

} // namespace cuvet
