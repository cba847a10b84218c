#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_unreadable_device_code(const Scenario& scenario) {
  RuleViolations violations;
  const auto add_violation = [&](const LoadedObject& object, std::string_view description) {
    violations.push_back(make_inconclusive_violation(
        scenario, format("{} contains {}", object.path == scenario.get_path() ? "it" : object.path, description)));
    violations.back().path = object.path;
  };
  for (const LoadedObject& object : scenario.process.link_map.objects) {
    if (!object.binary->unsupported_container.empty()) {
      add_violation(object, format("device code in {}, which cuvet cannot read", object.binary->unsupported_container));
      violations.back().is_target_independent = true;
    }
  }
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::unknown_image_kind)) {
    const bool is_concatenated = std::ranges::any_of(
        group.get_first_module().images, [](const FatbinEntry& image) { return image.concatenated_size != 0; });
    add_violation(group.get_object(),
                  is_concatenated ? "fatbin entries from nvcc --concat, which this driver may be too old to read"
                                  : "a fatbin entry of an unknown kind, and no other that is compatible");
  }
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::requires_lto_link)) {
    add_violation(group.get_object(), "only LTO IR for this GPU, which runs only if the device link compiles it");
  }
  return violations;
}

} // namespace

Rule make_unreadable_device_code_rule() {
  return {.id = RuleId::unreadable_device_code,
          .description = "A file contains device code in a container format or fatbin entry kind that cuvet cannot "
                         "parse, or LTO IR that has not been linked yet. Its compatibility with the GPU is unknown.",
          .find_violations = find_unreadable_device_code};
}

} // namespace cuvet
