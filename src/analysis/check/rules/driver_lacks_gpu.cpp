#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

std::optional<Driver> find_installed_driver(const Scenario& scenario) {
  if (scenario.host.kernel_driver) {
    return scenario.host.kernel_driver;
  }
  if (const auto module_file_version = scenario.host.kernel.module_file.version) {
    return Driver::make_for_version(*module_file_version);
  }
  return scenario.libcuda.driver;
}

RuleViolations find_driver_lacks_gpu(const Scenario& scenario) {
  const auto arch = scenario.get_arch();
  const ArchInfo* arch_info = arch ? find_arch(*arch) : nullptr;
  const auto driver = find_installed_driver(scenario);
  if (!scenario.process.needs_driver || arch_info == nullptr || !driver) {
    return {};
  }
  const bool is_gpu_dropped = arch_info->last_driver && driver->branch > *arch_info->last_driver;
  // A driver often supports a GPU before any toolkit does, so a driver that lists the GPU is not too old.
  const bool is_driver_too_old = !scenario.gpu->is_listed_by_driver && driver->cuda_version < arch_info->first_toolkit;
  if (!is_gpu_dropped && !is_driver_too_old) {
    return {};
  }

  const Version last_branch = Driver::make_newest_for_gpu(arch_info->arch).branch;
  const Version first_branch = find_min_driver_for_gpu(arch_info->arch).value_or(last_branch);
  RuleViolation violation =
      make_unreachable_gpu_failure(scenario, format("{} does not support this GPU", driver->get_display_name()));
  violation.evidence = {format("{} GPUs ({}) need driver {} or {}", arch_info->generation, arch_info->arch.to_string(),
                               (is_gpu_dropped ? last_branch : first_branch).str(),
                               is_gpu_dropped ? "older" : "newer")};
  violation.fix_candidates = is_gpu_dropped
                                 ? propose_driver_install(scenario, last_branch, "")
                                 : propose_driver_install(scenario, scenario.min_driver.value_or(first_branch));
  return {violation};
}

} // namespace

Rule make_driver_lacks_gpu_rule() {
  return {.id = RuleId::driver_lacks_gpu,
          .description = "The driver predates the GPU, or has dropped support for it. Its kernel module then ignores "
                         "the GPU, or does not load at all.",
          .find_violations = find_driver_lacks_gpu,
          .subsumed_rules = {RuleId::module_flavour, RuleId::gpu_held, RuleId::module_not_built, RuleId::secure_boot,
                             RuleId::kernel_module_missing, RuleId::gpus_missing, RuleId::ptx_too_new,
                             RuleId::zstd_needs_newer_driver, RuleId::cubin_too_new}};
}

} // namespace cuvet
