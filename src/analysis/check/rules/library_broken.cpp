#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_unloadable_libraries(const Scenario& scenario) {
  RuleViolations violations;
  for (const LibraryLookup& lookup : scenario.process.link_map.lookups) {
    if (lookup.outcome == LookupOutcome::unloadable && !is_libcuda(lookup.name) &&
        is_library_required(scenario.process.link_map, lookup)) {
      RuleViolation& violation = violations.emplace_back(
          make_library_load_failure(scenario, lookup, format("{} cannot be loaded", lookup.candidate.path)));
      violation.path = lookup.candidate.path;
      violation.evidence = {lookup.load_error, describe_requester(scenario, lookup)};
      append_all(violation.evidence, describe_search_result(scenario, lookup));
      violation.fix_candidates = propose_search_path_removals(scenario, lookup);
      violation.fix_candidates.push_back({format("replace {} with an intact copy", lookup.candidate.path)});
    }
  }
  return violations;
}

} // namespace

Rule make_library_broken_rule() {
  return {.id = RuleId::library_broken,
          .description = "ld.so resolves a library to a file that cannot be loaded, such as an empty file. It does not "
                         "continue to a valid copy later in the search path.",
          .find_violations = find_unloadable_libraries};
}

} // namespace cuvet
