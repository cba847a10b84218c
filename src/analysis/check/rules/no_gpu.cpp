#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

std::string describe_missing_gpu(const Host& host) {
  if (host.is_remote) {
    return "the target has no NVIDIA GPU";
  }
  if (host.platform == HostPlatform::wsl) {
    return "Windows exposes no NVIDIA GPU to this WSL machine, and no target was given";
  }
  return "this machine has no NVIDIA GPU, and no target was given";
}

RuleViolations find_no_gpu(const Scenario& scenario) {
  if (!scenario.process.uses_cuda || scenario.gpu != nullptr) {
    return {};
  }
  if (scenario.process.is_generic_program()) {
    RuleViolation violation{
        .message = "this machine has no NVIDIA GPU, so CUDA programs can be built and checked here, but not run"};
    if (scenario.host.is_container) {
      violation.evidence = {"if its host has one, start the container with it (docker run --gpus all)"};
    }
    return {violation};
  }
  return {{.verdict = Verdict::unknown,
           .message = describe_missing_gpu(scenario.host),
           .fix_candidates = {{"specify the GPU that it should run on, as in --target 'RTX 4090, driver 580'"}}}};
}

} // namespace

Rule make_no_gpu_rule() {
  return {
      .id = RuleId::no_gpu,
      .description =
          "No NVIDIA GPU was found and no `--target` was given, so there is no GPU to check the device code against.",
      .find_violations = find_no_gpu};
}

} // namespace cuvet
