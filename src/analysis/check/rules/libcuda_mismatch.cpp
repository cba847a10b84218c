#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolation make_libcuda_mismatch_failure(const Scenario& scenario) {
  const Libcuda& libcuda = scenario.libcuda;
  if (libcuda.state == LibcudaState::unknown) {
    return make_inconclusive_violation(scenario, libcuda.driver
                                                     ? "its libcuda is newer than the kernel module, and forward "
                                                       "compatibility with this module and GPU is unknown"
                                                     : "the version of its libcuda is unknown");
  }
  CudaStatus status = CudaStatus::driver_mismatch;
  std::string_view cause = "its libcuda and the kernel module have different versions";
  if (scenario.host.platform == HostPlatform::wsl) {
    status = CudaStatus::no_device;
    cause = "it loads a Linux driver's libcuda, which cannot access the GPU under WSL";
  } else if (libcuda.state == LibcudaState::unsupported_gpu) {
    status = CudaStatus::compat_not_supported;
    cause = "its libcuda is newer than the kernel module, and only data center GPUs support forward compatibility";
  }
  // The runtime checks libcuda's version before libcuda checks the kernel module's.
  if (find_incompatible_runtime(scenario, libcuda.driver) != nullptr) {
    status = CudaStatus::insufficient_driver;
  }
  return make_failure_violation(scenario, status, cause);
}

RuleViolations find_libcuda_mismatch(const Scenario& scenario) {
  const Libcuda& libcuda = scenario.libcuda;
  if (libcuda.lookup == nullptr ||
      (libcuda.state != LibcudaState::mismatched && libcuda.state != LibcudaState::unsupported_gpu &&
       libcuda.state != LibcudaState::unknown)) {
    return {};
  }
  const LibraryLookup& lookup = *libcuda.lookup;
  const std::string kernel_driver_name =
      scenario.host.kernel_driver ? scenario.host.kernel_driver->get_display_name() : "the Windows driver";
  RuleViolation violation = make_libcuda_mismatch_failure(scenario);
  violation.path = lookup.candidate.path;
  violation.evidence = {format("{} is {}; the loaded kernel module is {}", lookup.candidate.path,
                               libcuda.driver ? libcuda.driver->get_display_name() : "an unknown version",
                               kernel_driver_name)};
  append_all(violation.evidence, describe_search_result(scenario, lookup));
  if (libcuda.state == LibcudaState::unknown) {
    return {violation};
  }

  violation.fix_candidates = propose_search_path_removals(scenario, lookup);
  const bool is_fixable_by_variable =
      !violation.fix_candidates.empty() && violation.fix_candidates.front().scenario_override;
  const auto libcuda_version = libcuda.binary->library_version;
  const KernelModuleFile& module_file = scenario.host.kernel.module_file;
  const bool is_system_libcuda = !is_toolkit_libcuda(libcuda) && lookup.shadowed.empty() &&
                                 !scenario.host.is_container && scenario.host.kernel_driver;
  if (scenario.host.platform == HostPlatform::wsl) {
    violation.fix_candidates.push_back(propose_linux_driver_removal(scenario));
  } else if (is_system_libcuda && libcuda_version && libcuda_version == module_file.version) {
    violation.evidence.push_back(format("the module on disk is already {}", libcuda_version->str()));
    const std::string initrd_command =
        module_file.is_newer_than_initrd ? find_system_install_command(scenario, "initrd") : "";
    violation.fix_candidates.push_back({module_file.is_newer_than_initrd
                                            ? "rebuild the initramfs, which is older than the module, and then reboot"
                                            : "reboot",
                                        initrd_command, ScenarioOverride{.driver_version = libcuda_version}});
  } else if (is_system_libcuda && libcuda_version > scenario.host.kernel_driver->version) {
    if (module_file.version) {
      violation.evidence.push_back(
          format("the module on disk is {}, so a reboot alone will not help", module_file.version->str()));
    }
    violation.fix_candidates.push_back(
        {format("finish installing driver {}, so that its kernel module is the one that loads",
                libcuda_version.value_or(Version()).str()),
         "", ScenarioOverride{.driver_version = libcuda_version}});
  } else if (!is_toolkit_libcuda(libcuda)) {
    violation.fix_candidates.push_back(
        propose_libcuda_install(scenario, "install the libcuda of " + kernel_driver_name));
    violation.fix_candidates.back().is_fallback = is_fixable_by_variable;
  } else if (is_fixable_by_variable || violation.fix_candidates.empty()) {
    violation.fix_candidates.push_back(
        {.summary = format("remove {} from the library search path, and add the libcuda of {}", lookup.candidate.path,
                           kernel_driver_name),
         .is_fallback = is_fixable_by_variable});
  }
  return {violation};
}

} // namespace

Rule make_libcuda_mismatch_rule() {
  return {.id = RuleId::libcuda_mismatch,
          .description =
              "The libcuda that ld.so resolves has a different version from the kernel module. An older one never "
              "works (error 803). A newer one works through forward compatibility only with the module branches that "
              "it lists (else error 803), and only on data center GPUs (else error 804). The cause is a `compat` "
              "directory on the search path, or a driver upgrade whose kernel module has not been loaded.",
          .find_violations = find_libcuda_mismatch};
}

} // namespace cuvet
