#include "analysis/check/rules/common/unloadable_modules.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_ptx_compiler_missing(const Scenario& scenario) {
  const LoadError load_error = scenario.jit.compiler_error;
  if (load_error == LoadError::none) {
    return {};
  }
  RuleViolations violations;
  for (const UnloadableModuleGroup& group : collect_unloadable_modules(scenario, load_error)) {
    const LibraryLookup& lookup = *scenario.find_ptx_compiler_lookup();
    std::vector<std::string> evidence = {group.describe_jit_reason(scenario)};
    evidence.push_back(
        load_error == LoadError::compiler_missing
            ? format("{} cannot load its PTX JIT compiler, {}", format_active_driver(scenario), lookup.name)
            : format("{} loads the PTX JIT compiler of another driver version, and crashes",
                     format_active_driver(scenario)));
    append_all(evidence, lookup.candidate.path.empty() ? describe_search_paths(scenario, lookup)
                                                       : describe_search_result(scenario, lookup));

    FixCandidates candidates = propose_search_path_additions(scenario, lookup);
    if (lookup.candidate.path_kind == SearchPathKind::library_path) {
      append_all(candidates, propose_search_path_removals(scenario, lookup));
    }
    candidates.push_back({format("put the {} of {} first on the library search path", lookup.name,
                                 scenario.driver ? scenario.driver->get_display_name() : "this driver")});
    append_all(candidates, propose_rebuild_for_gpu(scenario, group.get_object()));
    violations.push_back(make_module_load_failure(scenario, group, std::move(evidence), std::move(candidates)));
  }
  return violations;
}

} // namespace

Rule make_ptx_compiler_missing_rule() {
  return {.id = RuleId::ptx_compiler_missing,
          .description = "A module can run only from its PTX, and libcuda cannot load its PTX JIT compiler (error "
                         "221), or loads that of another driver version, which crashes the program. One cause is "
                         "copying a `compat` libcuda without the other libraries in its directory.",
          .find_violations = find_ptx_compiler_missing};
}

} // namespace cuvet
