#include "analysis/build/flags_command.hpp"

#include "analysis/build/flag_rules.hpp"
#include "analysis/build/toolkit_selection.hpp"
#include "cuda/cuda_version.hpp"
#include "cuda/toolkit.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

using project::TargetGpu;

struct TargetGroup {
  std::vector<const TargetGpu*> targets;
  /// The toolkits that support all of `targets`, oldest first.
  std::vector<Version> compatible_toolkits;
};

// The toolkits that support a target form an interval. Merging the intervals in order of their ends gives the fewest
// groups.
std::vector<TargetGroup> group_targets_by_toolkit(const std::vector<TargetGpu>& targets) {
  std::vector<TargetGroup> intervals;
  for (const TargetGpu& target : targets) {
    TargetGroup& interval = intervals.emplace_back(TargetGroup{{&target}});
    for (const ToolkitInfo& info : get_known_toolkits()) {
      if (project::check_toolkit_support(target, info.cuda) == project::ToolkitSupport::supported) {
        append_unique(interval.compatible_toolkits, info.cuda);
      }
    }
  }
  std::ranges::stable_sort(intervals, {}, [](const TargetGroup& interval) {
    return interval.compatible_toolkits.empty() ? Version(UINT16_MAX) : interval.compatible_toolkits.back();
  });
  std::vector<TargetGroup> groups;
  for (TargetGroup& interval : intervals) {
    std::vector<Version> common_toolkits;
    if (!groups.empty()) {
      std::ranges::set_intersection(groups.back().compatible_toolkits, interval.compatible_toolkits,
                                    std::back_inserter(common_toolkits));
    }
    if (common_toolkits.empty()) {
      groups.push_back(std::move(interval));
    } else {
      groups.back().targets.push_back(interval.targets[0]);
      groups.back().compatible_toolkits = std::move(common_toolkits);
    }
  }
  return groups;
}

// `cuda` if it supports `target_group`, else the newest toolkit that does.
std::optional<Version> select_group_toolkit(const TargetGroup& target_group, std::optional<Version> cuda) {
  if (cuda && contains_value(target_group.compatible_toolkits, to_major_minor(*cuda))) {
    return cuda;
  }
  if (target_group.compatible_toolkits.empty()) {
    return std::nullopt;
  }
  return target_group.compatible_toolkits.back();
}

project::FlagPlan make_flag_plan(const TargetGroup& target_group, std::optional<Version> cuda,
                                 project::FlagSyntax syntax) {
  project::FlagPlan plan;
  std::vector<Arch> gpu_archs;
  for (const TargetGpu* target : target_group.targets) {
    append_unique(plan.group.targets, target->label);
    gpu_archs.push_back(*target->arch);
  }
  plan.archs = project::select_minimal_architectures(gpu_archs, select_group_toolkit(target_group, cuda));
  for (const Arch arch : plan.archs) {
    plan.group.architectures.push_back(arch.to_string());
  }
  plan.group.value = project::format_architecture_flags(plan.archs, syntax);

  // The oldest toolkits of the group may support a GPU only through an older architecture than that in `plan.archs`.
  const std::vector<Version>& versions = target_group.compatible_toolkits;
  const auto oldest = std::ranges::find_if(versions, [&](Version version) {
    return std::ranges::all_of(plan.archs, [&](Arch arch) { return project::can_toolkit_build(version, arch); });
  });
  plan.cuda_versions.assign(oldest, versions.end());
  if (!plan.cuda_versions.empty()) {
    plan.group.oldest_cuda = plan.cuda_versions.front().str();
    plan.group.newest_cuda = plan.cuda_versions.back().str();
  }
  return plan;
}

} // namespace

FlagsReport run_flags(const FlagsRequest& request) {
  const project::FlagSyntax syntax = project::parse_flag_syntax(request.syntax);
  const project::BuildMachine machine(request.on);
  const std::vector<TargetGpu>& targets = machine.get_facts().targets;
  if (targets.empty()) {
    throw Error("{}; name the GPUs to build for, as in --target 'RTX 4090'",
                request.on.targets.empty() ? "this machine has no GPU" : "the targets have no GPU");
  }
  if (const auto* unknown_gpu = find_first(targets, [](const TargetGpu& target) { return !target.arch; })) {
    throw Error("{} is newer than the tables; name its architecture, as in --target sm_130", unknown_gpu->name);
  }
  const auto requested_version = request.cuda.empty() ? std::nullopt : std::optional(parse_cuda_version(request.cuda));
  std::optional<Version> cuda;
  // Visual Studio builds with the toolkit that its project imports, not with the one on PATH.
  if (requested_version || syntax != project::FlagSyntax::msbuild) {
    const project::CompileCommand command{.build_system = project::BuildSystem::cmake,
                                          .search_path = get_program_search_path(machine.get_environment())};
    cuda = select_command_toolkit(machine, command, requested_version).version;
  }

  FlagsReport report;
  std::vector<project::FlagPlan> plans;
  for (const TargetGroup& target_group : group_targets_by_toolkit(targets)) {
    plans.push_back(make_flag_plan(target_group, cuda, syntax));
    report.groups.push_back(plans.back().group);
  }
  // With --target and without --cuda, the build may run on another machine with another toolkit.
  const Severity severity = requested_version || request.on.targets.empty() ? Severity::error : Severity::warning;
  report.findings = project::check_flag_plans(plans, targets, cuda, severity);
  append_all(report.findings, machine.get_snapshot_errors());
  report.value = report.exit_status() == 0 ? report.groups[0].value : "";
  return report;
}

} // namespace cuvet
