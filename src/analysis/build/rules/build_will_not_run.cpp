#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_target_failure(const BuildScenario& scenario, const TargetGpu& target, CudaStatus status) {
  const ReportedStatus reported_status = to_reported_status(status, scenario.get_cuda_version());
  return {.message = format("what it builds will fail on {} with error {} ({})", target.name, reported_status.code,
                            reported_status.name),
          .target = &target,
          .cuda_error = reported_status.code};
}

void add_driver_fix(BuildRuleViolation& violation, const TargetGpu& target, std::optional<Version> branch) {
  if (branch && target.arch && branch <= Driver::make_newest_for_gpu(*target.arch).branch) {
    violation.fix_candidates.push_back(
        {format("install driver {} or newer", branch->str()), "", {{.driver_branch = branch}}});
  }
}

BuildRuleViolation make_runtime_violation(const BuildScenario& scenario, const TargetGpu& target) {
  BuildRuleViolation violation = make_target_failure(scenario, target, CudaStatus::insufficient_driver);
  violation.evidence = {format("it gets the runtime of {}, and {} is for CUDA {}", scenario.toolkit.format_name(),
                               target.driver.get_display_name(), target.driver.cuda_version.str())};
  violation.fix_candidates =
      suggest_toolkit_switch(scenario, [&](Version cuda) { return cuda <= target.driver.cuda_version; });
  add_driver_fix(violation, target, find_min_driver_for_runtime(scenario.get_cuda_version()));
  return violation;
}

std::string describe_load_error(const TargetGpu& target, const ImageSelection& selection) {
  const std::string arch_name = target.arch->to_string();
  const std::string driver_name = target.driver.get_display_name();
  switch (selection.load_error) {
  case LoadError::no_image: return format("none of that runs on this {} GPU", arch_name);
  case LoadError::ptx_too_new:
    return format("the driver must JIT-compile its PTX for {}, which will be version {}; {} supports PTX up to {}",
                  arch_name, selection.image->ptx_version.str(), driver_name, target.driver.max_ptx_version.str());
  case LoadError::zstd_unsupported: return format("it compresses that with zstd, which {} cannot read", driver_name);
  case LoadError::jit_forced:
  case LoadError::jit_disabled:
    return format("{}{} is set there", target.jit.force_variable, target.jit.disable_variable);
  default: return format("{} may not load that", driver_name);
  }
}

BuildFixCandidate suggest_speed_compression(const BuildScenario& scenario, const ImageSelection& selection) {
  // A driver that is too old for zstd is also too old for this toolkit's PTX, so the GPU needs SASS as well.
  if (selection.image != nullptr && selection.image->kind == ImageKind::ptx) {
    BuildFixCandidate candidate = suggest_architectures(scenario);
    if (!candidate.overrides.empty()) {
      candidate.summary += ", and use --compress-mode=speed";
      candidate.overrides[0].compresses_for_speed = true;
      return candidate;
    }
  }
  return {"build with --compress-mode=speed", "", {{.compresses_for_speed = true}}};
}

void add_device_code_fixes(BuildRuleViolation& violation, const BuildScenario& scenario, const TargetGpu& target,
                           const ImageSelection& selection) {
  const Version cuda = scenario.get_cuda_version();
  const bool can_build_sass = can_toolkit_build(cuda, select_minimal_architectures({*target.arch}, cuda)[0]);
  if (selection.load_error == LoadError::zstd_unsupported) {
    violation.fix_candidates.push_back(suggest_speed_compression(scenario, selection));
  } else if (can_build_sass) {
    violation.fix_candidates.push_back(suggest_architectures(scenario));
  }
  const auto newest_version = find_newest_toolkit_for_arch(*target.arch, target.driver.cuda_version);
  if (!can_build_sass && newest_version) {
    violation.fix_candidates.push_back(
        {format("use CUDA {}, and build for {}", newest_version->str(), target.arch->to_string()),
         "",
         {{.cuda_version = newest_version, .architectures = {*target.arch}}}});
  }
  add_driver_fix(violation, target, selection.min_driver);
}

BuildRuleViolation make_device_code_violation(const BuildScenario& scenario, size_t target_index,
                                              const ImageSelection& selection) {
  const TargetGpu& target = scenario.machine.targets[target_index];
  const std::vector<FatbinEntry>& images = scenario.code_plan.module.images;
  const Flag* flag = scenario.code_plan.first_flag;
  std::vector<std::string> image_names;
  image_names.reserve(images.size());
  for (const FatbinEntry& image : images) {
    image_names.push_back(image.get_arch_name());
  }
  std::vector<std::string> evidence = {format("it builds {}{}",
                                              images.empty() ? "nothing that is certain" : format_list(image_names),
                                              flag == nullptr ? ", the toolkit's default" : "")};

  const auto status = to_cuda_status(selection.load_error);
  if (!scenario.code_plan.is_complete || !status) {
    if (!images.empty()) {
      evidence.push_back(describe_load_error(target, selection));
    }
    return {.severity = Severity::note,
            .flag = flag,
            .origin = scenario.command.origin,
            .message = format("cannot tell whether what it builds will run on {}", target.name),
            .evidence = std::move(evidence),
            .is_inconclusive = true,
            .target = &target};
  }

  BuildRuleViolation violation = make_target_failure(scenario, target, *status);
  violation.flag = flag;
  violation.origin = scenario.command.origin;
  violation.evidence = std::move(evidence);
  violation.evidence.push_back(describe_load_error(target, selection));
  add_device_code_fixes(violation, scenario, target, selection);
  const bool is_arch_specific =
      std::ranges::all_of(images, [](const FatbinEntry& image) { return image.arch.suffix != ArchSuffix::none; });
  if (scenario.target_coverage[target_index] && is_arch_specific && selection.load_error == LoadError::no_image) {
    violation.severity = Severity::note;
    violation.evidence.emplace_back(
        "it is architecture-specific code for other GPUs, and the rest of the project has code for this one");
  }
  return violation;
}

BuildRuleViolations find_build_will_not_run(const BuildScenario& scenario) {
  const CompileCommand& command = scenario.command;
  const CodePlan& plan = scenario.code_plan;
  const bool fails_to_compile =
      !plan.rejected_archs.empty() ||
      (plan.native_flag != nullptr && scenario.machine.local_archs.empty() &&
       command.build_system != BuildSystem::command && command.build_system != BuildSystem::make);
  if (!command.has_device_code || command.is_compiler_check || fails_to_compile) {
    return {};
  }
  // For LTO code, the link command determines the images.
  const bool has_lto_code =
      std::ranges::find(plan.module.images, ImageKind::lto, &FatbinEntry::kind) != plan.module.images.end();
  const bool links_runtime =
      !command.has_option("ptx") && !command.has_option("cubin") && !command.has_option("fatbin");
  BuildRuleViolations violations;
  for (size_t i = 0; i < scenario.machine.targets.size(); ++i) {
    const TargetGpu& target = scenario.machine.targets[i];
    if (links_runtime && target.driver.supports_runtime(scenario.get_cuda_version()) == Tristate::no) {
      violations.push_back(make_runtime_violation(scenario, target));
    } else if (!target.arch) {
      violations.push_back(
          {.severity = Severity::note,
           .message = format("cannot tell whether it will run on {}, which is newer than the tables", target.name),
           .is_inconclusive = true,
           .target = &target});
    } else if (!has_lto_code) {
      const ImageSelector selector(*target.arch, target.driver, target.jit);
      const ImageSelection selection = selector.select_image(plan.module, scenario.get_cuda_version());
      if (selection.load_error != LoadError::none) {
        violations.push_back(make_device_code_violation(scenario, i, selection));
      }
    }
  }
  return violations;
}

} // namespace

BuildRule make_build_will_not_run_rule() {
  return {RuleId::build_will_not_run,
          "The build will compile, but a target will not run the result: it has no SASS or PTX for that GPU, or its "
          "PTX version, compression or runtime is too new for the driver. The image is selected as `check` does for "
          "the finished file.",
          find_build_will_not_run};
}

} // namespace cuvet::project
