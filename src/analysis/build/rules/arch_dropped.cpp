#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_arch_dropped_violation(const BuildScenario& scenario, const RejectedArch& rejected) {
  const ArchInfo& info = *find_exact_arch(rejected.arch);
  const bool is_native = rejected.flag == scenario.code_plan.native_flag;
  BuildRuleViolation violation{
      .message =
          format("{} no longer builds for {}", scenario.toolkit.format_name(),
                 is_native ? format("this machine's {} GPU", rejected.arch.to_string()) : rejected.flag->value.str()),
      .evidence = {format("CUDA {} was the last to build for it; this one starts at {}", info.last_toolkit->str(),
                          get_nearest_toolkit(scenario.get_cuda_version()).min_arch.to_string())}};
  const ArchInfo* renamed_info = find_first(get_known_archs(), [&](const ArchInfo& candidate) {
    return candidate.renamed_from == Arch{rejected.arch.number};
  });
  const bool is_required_by_target =
      is_native || std::ranges::any_of(scenario.machine.targets, [&](const TargetGpu& target) {
        return target.arch && *target.arch < get_nearest_toolkit(scenario.get_cuda_version()).min_arch;
      });
  const bool has_supported_arch = std::ranges::any_of(scenario.code_plan.requested_archs, [&](Arch arch) {
    return can_toolkit_build(scenario.get_cuda_version(), arch);
  });
  if (renamed_info != nullptr) {
    violation.fix_candidates.push_back(
        {format("write {}, its new name", Arch{renamed_info->arch.number, rejected.arch.suffix}.to_string()),
         "",
         {{.arch_rename = ArchRename{rejected.arch.number, renamed_info->arch.number}}}});
  } else if (!is_required_by_target) {
    violation.fix_candidates.push_back(has_supported_arch ? BuildFixCandidate{"remove it from the list"}
                                                          : suggest_architectures(scenario));
  }
  append_all(violation.fix_candidates, suggest_toolkit_switch(scenario, [](Version) { return true; }));
  return violation;
}

BuildRuleViolations find_arch_dropped(const BuildScenario& scenario) {
  return collect_arch_violations(scenario, ArchErrorKind::dropped, make_arch_dropped_violation);
}

} // namespace

BuildRule make_arch_dropped_rule() {
  return {RuleId::arch_dropped,
          "The build asks for an architecture that this toolkit has dropped, so nvcc stops with `Unsupported gpu "
          "architecture`.",
          find_arch_dropped};
}

} // namespace cuvet::project
