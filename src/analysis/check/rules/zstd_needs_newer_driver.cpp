#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

RuleViolations find_zstd_needs_newer_driver(const Scenario& scenario) {
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, LoadError::zstd_unsupported)) {
    const std::string& path = group.get_object().path;
    FixCandidates candidates = {{format("rebuild {} with --compress-mode=speed", get_file_name(path)), "",
                                 ScenarioOverride{.rebuild = RebuildOptions{.path = path, .disables_zstd = true}}}};
    append_all(candidates, propose_driver_upgrade(scenario));
    violations.push_back(
        make_module_load_failure(scenario, group,
                                 {format("the {} code in {} is compressed with zstd",
                                         group.get_first_module().selected_image.get_arch_name(), path),
                                  format("that needs driver {}, and this is {}", get_min_driver_for_zstd().str(),
                                         format_active_driver(scenario))},
                                 candidates));
  }
  return violations;
}

} // namespace

Rule make_zstd_needs_newer_driver_rule() {
  return {.id = RuleId::zstd_needs_newer_driver,
          .description = "The fatbin entry that the driver selects is compressed with zstd, which older drivers cannot "
                         "decompress although they support the same CUDA major version.",
          .find_violations = find_zstd_needs_newer_driver};
}

} // namespace cuvet
