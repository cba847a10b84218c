#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_module_not_built(const Scenario& scenario) {
  const LinuxKernel& kernel = scenario.host.kernel;
  if (!is_kernel_module_missing(scenario) || !kernel.module_file.path.empty() || kernel.other_module_paths.empty()) {
    return {};
  }
  RuleViolation violation =
      make_unreachable_gpu_failure(scenario, format("NVIDIA's module is not built for kernel {}", kernel.release));
  violation.evidence = {"there is only " + format_list(kernel.other_module_paths, 3)};
  if (kernel.has_headers) {
    violation.fix_candidates = {
        {"build it, and if that fails, read make.log under /var/lib/dkms", "sudo dkms autoinstall"}};
  } else {
    violation.evidence.push_back(
        format("the kernel's headers are missing: there is no /lib/modules/{}/build", kernel.release));
    violation.fix_candidates = {{"install the headers of the running kernel, and build the module",
                                 find_system_install_command(scenario, "headers")}};
  }
  return {violation};
}

} // namespace

Rule make_module_not_built_rule() {
  return {.id = RuleId::module_not_built,
          .description = "The driver is installed, but has no kernel module for the running kernel. The usual cause is "
                         "a kernel upgrade without the headers that DKMS needs.",
          .find_violations = find_module_not_built,
          .subsumed_rules = {RuleId::gpu_held, RuleId::kernel_module_missing, RuleId::gpus_missing}};
}

} // namespace cuvet
