#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_module_version_skew(const Scenario& scenario) {
  const Host& host = scenario.host;
  const auto module_file_version = host.kernel.module_file.version;
  const auto libcuda_version = scenario.libcuda.binary != nullptr && !is_toolkit_libcuda(scenario.libcuda)
                                   ? scenario.libcuda.binary->library_version
                                   : std::nullopt;
  if (!host.kernel_driver || !module_file_version || !libcuda_version || !scenario.libcuda.is_usable() ||
      module_file_version == host.kernel_driver->version) {
    return {};
  }
  RuleViolation violation{.is_warning = true, .path = host.kernel.module_file.path};
  if (libcuda_version == module_file_version) {
    violation.message = format("driver {} is installed, but the loaded kernel module is still {}",
                               module_file_version->str(), host.kernel_driver->get_display_name());
    violation.fix_candidates = {{"reboot"}};
  } else {
    set_failure_message(
        violation, "CUDA will fail after the next reboot",
        format("the module on disk is {}, and libcuda is {}", module_file_version->str(), libcuda_version->str()));
    violation.fix_candidates = {{"finish the upgrade first, so that all driver packages have the same version"}};
  }
  return {violation};
}

} // namespace

Rule make_module_out_of_step_rule() {
  return {.id = RuleId::module_out_of_step,
          .description = "The kernel module on disk has a different version from the loaded module and its libraries, "
                         "so CUDA works now and will fail after the next reboot. Or the libraries were upgraded while "
                         "the old module is loaded, and work only through forward compatibility.",
          .find_violations = find_module_version_skew,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
