#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_kernel_module_missing(const Scenario& scenario) {
  if (!is_kernel_module_missing(scenario)) {
    return {};
  }
  const LinuxKernel& kernel = scenario.host.kernel;
  const Gpu& gpu = *scenario.gpu;
  if (gpu.bound_driver == "nvidia" && scenario.libcuda.is_usable()) {
    return {make_inconclusive_violation(scenario, "/proc and /sys do not report the kernel module's version")};
  }

  const bool is_installed = !kernel.module_file.path.empty();
  const std::string cause = "NVIDIA's kernel module is not loaded";
  const bool may_load_on_demand =
      is_installed && kernel.has_nvidia_modprobe && kernel.blacklist_path.empty() && scenario.libcuda.is_usable();
  RuleViolation violation = may_load_on_demand
                                ? make_inconclusive_violation(scenario, cause + ", though libcuda will try to load it")
                                : make_unreachable_gpu_failure(scenario, cause);
  violation.path = kernel.module_file.path;
  violation.evidence = {format("{} is at {} on the PCI bus{}", gpu.model.name, gpu.bus_id,
                               gpu.bound_driver.empty() ? "" : ", bound to " + gpu.bound_driver)};
  if (is_installed && !kernel.blacklist_path.empty()) {
    violation.evidence.push_back(format("{} blacklists it", kernel.blacklist_path));
    violation.fix_candidates = {
        {format("remove it from {}, and load it", kernel.blacklist_path), "sudo modprobe nvidia"}};
  } else if (is_installed) {
    violation.fix_candidates = {{"load it; if that fails, pass dmesg to cuvet explain", "sudo modprobe nvidia"}};
  } else {
    // Without a specific program there is no minimum version, so propose the newest driver.
    const Arch arch = scenario.get_arch().value_or(Arch());
    if (scenario.process.is_generic_program()) {
      violation.fix_candidates = propose_driver_install(scenario, Driver::make_newest_for_gpu(arch).branch, "");
    } else {
      violation.fix_candidates =
          propose_driver_install(scenario, scenario.min_driver ? scenario.min_driver : find_min_driver_for_gpu(arch));
    }
  }
  return {violation};
}

} // namespace

Rule make_kernel_module_missing_rule() {
  return {.id = RuleId::kernel_module_missing,
          .description = "A GPU is on the PCI bus, but NVIDIA's kernel module is not loaded. When the module is "
                         "installed and libcuda may load it on first use, the verdict is `unknown`.",
          .find_violations = find_kernel_module_missing,
          .subsumed_rules = {RuleId::libcuda_missing, RuleId::gpus_missing}};
}

} // namespace cuvet
