#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_native_without_gpu(const BuildScenario& scenario) {
  const CompileCommand& command = scenario.command;
  if (scenario.code_plan.native_flag == nullptr || scenario.machine.has_local_gpu || command.is_windows) {
    return {};
  }
  BuildRuleViolation violation{.flag = scenario.code_plan.native_flag,
                               .message = "it builds for the native architecture, and this machine has no GPU",
                               .fix_candidates = {suggest_architectures(scenario)}};
  if (command.build_system == BuildSystem::torch) {
    violation.message = "TORCH_CUDA_ARCH_LIST names no architecture, and torch finds no GPU to take one from";
    violation.evidence = {"torch stops with: IndexError: list index out of range"};
  } else if (command.build_system == BuildSystem::cmake || command.compiler_driver == CompilerDriver::clang) {
    violation.evidence = {"the build stops there"};
  } else {
    const Arch default_arch = get_nearest_toolkit(scenario.get_cuda_version()).default_arch;
    violation.severity = Severity::warning;
    violation.evidence = {format("nvcc then builds for its default, {}", default_arch.to_string())};
  }
  return {violation};
}

} // namespace

BuildRule make_native_without_gpu_rule() {
  return {RuleId::native_without_gpu,
          "The build takes its architectures from this machine's GPUs, and it has none, as in a container build or on "
          "a login node. torch and CMake stop. nvcc warns and builds for its default.",
          find_native_without_gpu};
}

} // namespace cuvet::project
