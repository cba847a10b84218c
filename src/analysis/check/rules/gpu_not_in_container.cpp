#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_gpu_not_in_container(const Scenario& scenario) {
  const Host& host = scenario.host;
  if (!scenario.process.needs_driver || scenario.gpu == nullptr || !host.is_container ||
      !host.is_device_node_missing("/dev/nvidiactl") ||
      (!host.kernel_driver && scenario.gpu->bound_driver != "nvidia")) {
    return {};
  }
  RuleViolation violation = make_unreachable_gpu_failure(scenario, "this container was started without the GPU");
  violation.evidence = {format("/dev/nvidiactl is missing{}",
                               scenario.libcuda.state == LibcudaState::missing ? ", and so is libcuda.so.1" : "")};
  violation.fix_candidates = {{"start the container with the GPU (docker run --gpus all)"}};
  return {violation};
}

} // namespace

Rule make_gpu_not_in_container_rule() {
  return {.id = RuleId::gpu_not_in_container,
          .description =
              "The container can see the host's GPU in /proc and /sys, but was started without its device nodes.",
          .find_violations = find_gpu_not_in_container,
          .subsumed_rules = {RuleId::kernel_module_missing, RuleId::libcuda_missing, RuleId::device_node,
                             RuleId::gpus_missing}};
}

} // namespace cuvet
