#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_build_32bit(const BuildScenario& scenario) {
  const Flag* flag = scenario.command.find_last_flag(scenario.command.compiler_driver == CompilerDriver::nvcc
                                                         ? FlagKind::pointer_width
                                                         : FlagKind::host_pointer_width);
  const std::string_view support = get_nearest_toolkit(scenario.get_cuda_version()).host_32bit_support;
  const bool links_runtime = std::ranges::any_of(scenario.command.flags, [](const Flag& library_flag) {
    return library_flag.kind == FlagKind::library && library_flag.value.starts_with("cudart");
  });
  if (flag == nullptr || flag->value.str() != "32" || support == "yes" ||
      (scenario.command.compiler_driver == CompilerDriver::host && !links_runtime)) {
    return {};
  }
  const bool is_unsupported = support != "cross-compile-only";
  return {{.severity = is_unsupported ? Severity::error : Severity::warning,
           .flag = flag,
           .message = format("it builds a 32-bit program, which {} {}", scenario.toolkit.format_name(),
                             is_unsupported ? "cannot" : "supports only in part"),
           .fix_candidates = {{scenario.command.build_system == BuildSystem::msbuild ? "build for the x64 platform"
                                                                                     : "build for 64 bits"}}}};
}

} // namespace

BuildRule make_build_32bit_rule() {
  return {RuleId::build_32bit,
          "The build is for a 32-bit program. nvcc builds none from CUDA 12 on; from 7.0 it did only for a few "
          "platforms, and with none of the libraries but the runtime.",
          find_build_32bit};
}

} // namespace cuvet::project
