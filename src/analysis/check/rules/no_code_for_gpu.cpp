#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

// Other rules cover a kernel-dispatching library, unless it supports the GPU by version and has no image for it.
bool is_exempt_library(const Scenario& scenario, const DeviceCodeCoverage& coverage) {
  const Binary& binary = *coverage.object->binary;
  const auto drops_gpu = [&](const RuntimeDependency& runtime) {
    return runtime.library != nullptr && runtime.library->display_name == binary.library->display_name &&
           scenario.get_arch() < find_min_supported_arch(runtime);
  };
  return binary.has_role(LibraryRole::kernel_dispatcher) &&
         (!coverage.selected_images.empty() || std::ranges::any_of(scenario.runtimes, drops_gpu));
}

// Explains why an image whose architecture number looks compatible does not load. Empty if there is no such image.
std::string_view describe_arch_mismatch(const UnloadableModule& module, Arch gpu) {
  const ArchInfo* arch_info = find_arch(gpu);
  for (const FatbinEntry& image : module.images) {
    if (image.arch.number > gpu.number) {
      continue;
    }
    if (image.kind == ImageKind::lto) {
      return ": the driver does not link LTO IR";
    }
    if (image.arch.suffix != ArchSuffix::none) {
      return ": the suffix 'a' restricts code to one architecture, and 'f' to one family";
    }
    if (image.arch.get_major() == gpu.get_major()) {
      return arch_info != nullptr && arch_info->is_tegra ? ": a Jetson needs SASS for exactly its own architecture"
                                                         : ": SASS for a Jetson runs on no other GPU";
    }
  }
  return "";
}

RuleViolations find_no_code_for_gpu(const Scenario& scenario) {
  RuleViolations violations;
  const Arch arch = scenario.get_arch().value_or(Arch());
  const auto is_violation = [&](const DeviceCodeCoverage& coverage, const UnloadableModule& module) {
    return module.load_error == LoadError::no_image && !module.is_arch_specific &&
           !is_exempt_library(scenario, coverage);
  };
  for (const UnloadableModuleGroup& group : collect_unloadable_modules_if(scenario, is_violation)) {
    std::vector<std::string> evidence = {format("{} has {}", group.describe_owner(), group.describe_device_code()),
                                         format("none of that runs on this {} GPU{}", arch.to_string(),
                                                describe_arch_mismatch(group.get_first_module(), arch))};
    violations.push_back(make_module_load_failure(scenario, group, std::move(evidence),
                                                  propose_rebuild_for_gpu(scenario, group.get_object())));
  }
  return violations;
}

} // namespace

Rule make_no_code_for_gpu_rule() {
  return {.id = RuleId::no_code_for_gpu,
          .description =
              "A module with kernels has neither SASS (cubin) nor PTX that is compatible with this GPU. SASS runs only "
              "within its major compute capability, on the same or a later minor; PTX can be JIT-compiled for the same "
              "or any later GPU. The verdict is `partial` if other kernels run. The rule skips modules without "
              "kernels, architecture-specific modules, and modules of libraries that select kernels at run time.",
          .find_violations = find_no_code_for_gpu};
}

} // namespace cuvet
