#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

bool supports_gpu_family(const RuntimeDependency& runtime, Arch gpu) {
  const Version cuda_version = runtime.version.value_or(Version());
  return std::ranges::any_of(get_known_archs(), [&](const ArchInfo& arch_info) {
    return arch_info.arch.get_major() >= gpu.get_major() &&
           (runtime.is_lower_bound ? arch_info.first_toolkit.get_major() <= cuda_version.get_major()
                                   : arch_info.first_toolkit <= cuda_version);
  });
}

RuleViolations find_library_predates_gpu(const Scenario& scenario) {
  RuleViolations violations;
  const auto arch = scenario.get_arch();
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    if (!arch || !runtime.version || runtime.binary == nullptr ||
        !runtime.binary->has_role(LibraryRole::kernel_dispatcher) || supports_gpu_family(runtime, *arch)) {
      continue;
    }
    const DeviceCodeCoverage* coverage = find_first(scenario.coverages, [&](const DeviceCodeCoverage& file_coverage) {
      return file_coverage.object->binary == runtime.binary;
    });
    const bool has_selected_images = coverage != nullptr && !coverage->selected_images.empty();
    const bool may_lack_kernels =
        has_selected_images ? !coverage->unloadable_modules.empty() : runtime.library->has_opaque_kernels;
    if (!may_lack_kernels || find_by_discriminator(violations, runtime.library->display_name) != nullptr) {
      continue;
    }
    RuleViolation& violation = violations.emplace_back(make_inconclusive_violation(
        scenario, format("this {} is older than {} GPUs", runtime.library->display_name, arch->to_string())));
    violation.path = runtime.path;
    violation.discriminator = runtime.library->display_name;
    violation.evidence = {format_runtime_use(runtime), "not all of its kernels are known to have compatible PTX"};
    const ArchInfo* arch_info = find_arch(*arch);
    violation.fix_candidates = {
        {format("use a build for {}",
                arch_info != nullptr ? format("CUDA {} or newer", arch_info->first_toolkit.str()) : "a newer CUDA")}};
  }
  return violations;
}

} // namespace

Rule make_library_predates_gpu_rule() {
  return {.id = RuleId::library_predates_gpu,
          .description = "A library that selects its kernels at run time is older than the GPU, and only some of its "
                         "code can be JIT-compiled for it. Static analysis cannot tell which kernels it will select.",
          .find_violations = find_library_predates_gpu};
}

} // namespace cuvet
