#include "analysis/build/fix_evaluator.hpp"
#include "analysis/build/flag_rules.hpp"
#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

std::string format_plan_instruction(const FlagPlan& plan) {
  const std::vector<Version>& versions = plan.cuda_versions;
  const std::string toolkits = versions.empty() ? "a toolkit newer than the tables"
                                                : "CUDA " + format_toolkit_range(versions.front(), versions.back());
  return format("use {}, with {}", toolkits, plan.group.value);
}

} // namespace

ToolkitSupport check_toolkit_support(const TargetGpu& target, Version cuda) {
  if (target.arch && !can_toolkit_build(cuda, select_minimal_architectures({*target.arch}, cuda)[0])) {
    return ToolkitSupport::no_sass;
  }
  return target.driver.supports_runtime(cuda) == Tristate::no ? ToolkitSupport::driver_too_old
                                                              : ToolkitSupport::supported;
}

std::string describe_toolkit_incompatibility(const TargetGpu& target, Version cuda) {
  switch (check_toolkit_support(target, cuda)) {
  case ToolkitSupport::supported: break;
  case ToolkitSupport::no_sass:
    return format("it generates no SASS (cubin) for {} ({})", target.name, target.arch->to_string());
  case ToolkitSupport::driver_too_old: return format("its programs do not start on {}", target.label);
  }
  return {};
}

std::vector<Finding> check_flag_plans(const std::vector<FlagPlan>& plans, const std::vector<TargetGpu>& targets,
                                      std::optional<Version> cuda, Severity severity) {
  Finding finding{.rule = cuvet::to_string(RuleId::targets_need_other_toolkit)};
  if (plans.size() > 1) {
    constexpr size_t k_max_listed_targets = 3;
    finding.message = "no one toolkit covers all these targets, so build once for each group";
    for (const FlagPlan& plan : plans) {
      finding.evidence.push_back(
          format("for {}, {}", format_list(plan.group.targets, k_max_listed_targets), format_plan_instruction(plan)));
    }
    return {finding};
  }
  if (!cuda) {
    return {};
  }
  for (const TargetGpu& target : targets) {
    if (std::string incompatibility = describe_toolkit_incompatibility(target, *cuda); !incompatibility.empty()) {
      append_unique(finding.evidence, std::move(incompatibility));
    }
  }
  if (finding.evidence.empty()) {
    return {};
  }
  const FlagPlan& plan = plans.front();
  finding.severity = severity;
  finding.message = format("CUDA {}{} does not support the targets", to_major_minor(*cuda).str(),
                           severity == Severity::error ? "" : ", which is in use here,");
  finding.fixes = {
      {format_plan_instruction(plan), "", evaluate_architecture_fix(targets, plan.archs, plan.cuda_versions)}};
  return {finding};
}

BuildRule make_targets_need_other_toolkit_rule() {
  return {
      RuleId::targets_need_other_toolkit,
      "For `cuvet flags`: the toolkit cannot generate SASS for every target, or a target's driver is too old for its "
      "runtime. If no toolkit supports all the targets, they are split into the fewest groups that each have one."};
}

} // namespace cuvet::project
