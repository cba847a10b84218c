#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_wrong_module_flavor(const Scenario& scenario) {
  const LinuxKernel& kernel = scenario.host.kernel;
  const KernelModuleFlavor flavor = scenario.host.kernel_driver ? kernel.loaded_flavour : kernel.module_file.flavour;
  const ArchInfo* arch_info = find_arch(scenario.get_arch().value_or(Arch()));
  if (!scenario.process.needs_driver || arch_info == nullptr ||
      arch_info->required_module_flavor == KernelModuleFlavor::unknown || flavor == KernelModuleFlavor::unknown ||
      flavor == arch_info->required_module_flavor) {
    return {};
  }
  // The driver knows a GPU's UUID only after initializing it, so a UUID shows that programs can use the GPU.
  if (!scenario.process.is_generic_program() && !scenario.gpu->uuid.empty()) {
    return {};
  }
  const bool is_open = flavor == KernelModuleFlavor::open;
  const std::string_view required_flavor = is_open ? "proprietary" : "open";
  RuleViolation violation =
      make_unreachable_gpu_failure(scenario, format("this GPU needs the {} kernel module", required_flavor));
  violation.evidence = {format("the {} one is {}, and does not work with {} GPUs", is_open ? "open" : "proprietary",
                               scenario.host.kernel_driver ? "loaded" : "installed", arch_info->generation)};
  violation.fix_candidates = {{format("install the {} module of the same driver, and reboot", required_flavor),
                               find_system_install_command(scenario, is_open ? "proprietary-module" : "open-module")}};
  return {violation};
}

} // namespace

Rule make_module_flavour_rule() {
  return {
      .id = RuleId::module_flavour,
      .description = "NVIDIA's open kernel module supports only Turing and later GPUs, and the proprietary module does "
                     "not support Blackwell and later. The wrong module may load, but initializes no GPU.",
      .find_violations = find_wrong_module_flavor,
      .subsumed_rules = {RuleId::gpu_held, RuleId::secure_boot, RuleId::kernel_module_missing, RuleId::gpus_missing}};
}

} // namespace cuvet
