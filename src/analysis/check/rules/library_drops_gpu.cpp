#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"
#include "cuda/toolkit.hpp"

namespace cuvet {
namespace {

bool has_unloadable_application_code(const DeviceCodeCoverage& coverage) {
  return coverage.object->binary->library == nullptr && !coverage.unloadable_modules.empty();
}

std::string describe_library_version(const RuntimeDependency& runtime) {
  if (runtime.declared_requirement != nullptr) {
    return "it depends on " + runtime.path;
  }
  return format("{} is version {}", runtime.path, runtime.binary->library_version.value_or(Version()).str());
}

FixCandidate propose_older_library(const RuntimeDependency& runtime, Arch arch) {
  return {format("use an older {} that still supports {}", runtime.library->display_name, arch.to_string())};
}

// For a library whose CUDA toolkit dropped `arch`.
FixCandidates propose_older_toolkit_build(const Scenario& scenario, const RuntimeDependency& runtime, Arch arch) {
  if (auto package_fixes = propose_package_build(scenario, runtime.path)) {
    return std::move(*package_fixes);
  }
  if (const auto toolkit = find_newest_toolkit_for_arch(arch, runtime.version.value_or(Version()))) {
    return {{format("use a build for CUDA {} or older", toolkit->str())}};
  }
  return {propose_older_library(runtime, arch)};
}

// For a library that dropped `arch` although its CUDA toolkit supports it.
FixCandidate propose_library_downgrade(const Scenario& scenario, const RuntimeDependency& runtime, Arch arch) {
  FixCandidate candidate = propose_older_library(runtime, arch);
  const PythonEnvironment* environment = find_installed_environment(scenario);
  const Distribution* owner = scenario.process.find_owner(runtime.path);
  const auto first_unsupported = runtime.library->find_first_release_dropping(arch);
  if (first_unsupported && environment != nullptr && owner != nullptr && owner->is_nvidia()) {
    candidate.command =
        format_package_install_command(*environment, *owner, {format("{}<{}", owner->name, first_unsupported->str())});
  }
  return candidate;
}

RuleViolations find_library_drops_gpu(const Scenario& scenario) {
  const auto arch = scenario.get_arch();
  if (!arch) {
    return {};
  }
  RuleViolations violations;
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    const auto min_arch = find_min_supported_arch(runtime);
    if (!min_arch || *arch >= *min_arch ||
        find_by_discriminator(violations, runtime.library->display_name) != nullptr) {
      continue;
    }
    const bool is_dropped_by_toolkit = runtime.version && *arch < get_nearest_toolkit(*runtime.version).min_arch;
    // All the libraries of a package, and its own device code, come from one toolkit, so one finding is enough.
    if (is_dropped_by_toolkit && scenario.process.python &&
        (!violations.empty() || std::ranges::any_of(scenario.coverages, has_unloadable_application_code))) {
      continue;
    }
    RuleViolation& violation = violations.emplace_back(make_failure_violation(
        scenario, CudaStatus::no_image_for_device,
        format("this {} does not support {}", runtime.library->display_name, arch->to_string())));
    violation.path = runtime.path;
    violation.discriminator = runtime.library->display_name;
    if (is_dropped_by_toolkit) {
      violation.evidence = {format_runtime_use(runtime)};
      violation.fix_candidates = propose_older_toolkit_build(scenario, runtime, *arch);
    } else {
      violation.evidence = {describe_library_version(runtime)};
      violation.fix_candidates = {propose_library_downgrade(scenario, runtime, *arch)};
    }
    violation.evidence.push_back(format("it supports {} and later", min_arch->to_string()));
  }
  return violations;
}

} // namespace

Rule make_library_drops_gpu_rule() {
  return {.id = RuleId::library_drops_gpu,
          .description = "This version of an NVIDIA library no longer supports this GPU. The rule uses cuvet's tables, "
                         "because such a library may still contain some device code for the GPU.",
          .find_violations = find_library_drops_gpu};
}

} // namespace cuvet
