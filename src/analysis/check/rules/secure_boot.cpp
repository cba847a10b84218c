#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_secure_boot_rejection(const Scenario& scenario) {
  const LinuxKernel& kernel = scenario.host.kernel;
  if (!is_kernel_module_missing(scenario) || kernel.module_file.path.empty() || !kernel.has_secure_boot ||
      !kernel.blacklist_path.empty()) {
    return {};
  }
  RuleViolation violation =
      make_unreachable_gpu_failure(scenario, "Secure Boot most likely rejects NVIDIA's kernel module");
  violation.path = kernel.module_file.path;
  violation.evidence = {
      format("{} exists but is not loaded, and the kernel requires signed modules", kernel.module_file.path),
      "if so, 'sudo modprobe nvidia' says that its key was rejected"};
  violation.fix_candidates = {{"enroll the key that signs the module, then reboot and confirm it",
                               find_system_install_command(scenario, "enrol-key")}};
  return {violation};
}

} // namespace

Rule make_secure_boot_rule() {
  return {.id = RuleId::secure_boot,
          .description = "The kernel module is installed but not loaded, and the kernel accepts only modules signed "
                         "with an enrolled key. If no other cause is found, the signature is the likely one.",
          .find_violations = find_secure_boot_rejection,
          .subsumed_rules = {RuleId::kernel_module_missing, RuleId::gpus_missing}};
}

} // namespace cuvet
