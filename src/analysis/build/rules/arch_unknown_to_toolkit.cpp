#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_arch_too_new_violation(const BuildScenario& scenario, const RejectedArch& rejected) {
  const bool is_native = rejected.flag == scenario.code_plan.native_flag;
  BuildRuleViolation violation{.message = format("{} is too old to support {}", scenario.toolkit.format_name(),
                                                 is_native ? format("this machine's {} GPU", rejected.arch.to_string())
                                                           : rejected.flag->value.str()),
                               .fix_candidates = suggest_toolkit_switch(scenario, [](Version) { return true; })};
  if (const ArchInfo* info = find_exact_arch(rejected.arch)) {
    violation.evidence.push_back(format("{} requires CUDA {}", rejected.arch.to_string(), info->first_toolkit.str()));
  }
  const ArchInfo* older_info = find_last(get_known_archs(), [&](const ArchInfo& info) {
    return !info.is_tegra && info.arch < rejected.arch && can_toolkit_build(scenario.get_cuda_version(), info.arch);
  });
  if (older_info != nullptr) {
    violation.fix_candidates.push_back({format(
        "build for {} instead ({}); such a GPU then {}", older_info->arch.to_string(),
        format_architecture_flags({older_info->arch}, get_flag_syntax(scenario.command)),
        older_info->arch.get_major() == rejected.arch.get_major() ? "runs that SASS" : "JIT-compiles the PTX")});
  }
  return violation;
}

BuildRuleViolations find_arch_unknown_to_toolkit(const BuildScenario& scenario) {
  return collect_arch_violations(scenario, ArchErrorKind::too_new, make_arch_too_new_violation);
}

} // namespace

BuildRule make_arch_unknown_to_toolkit_rule() {
  return {RuleId::arch_unknown_to_toolkit,
          "The build asks for an architecture that came after this toolkit, by name or as `native`, so nvcc stops with "
          "`Unsupported gpu architecture`.",
          find_arch_unknown_to_toolkit};
}

} // namespace cuvet::project
