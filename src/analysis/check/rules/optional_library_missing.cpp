#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_optional_library_missing(const Scenario& scenario) {
  RuleViolations violations;
  const LinkMap& link_map = scenario.process.link_map;
  for (const LibraryLookup& lookup : link_map.lookups) {
    if (lookup.dependency_kind != DependencyKind::probable_dlopen || !lookup.has_failed() || is_libcuda(lookup.name) ||
        is_library_required(link_map, lookup)) {
      continue;
    }
    const LoadedObject& requester = link_map.objects[lookup.requester_index];
    const std::string description = format("{} may open {}, which cannot be loaded", requester.path, lookup.name);
    // Static cuBLAS contains NVRTC's soname, but works without it.
    const bool is_known_optional = !requester.binary->modules.empty() && !find_library(lookup.name)->needs_driver();
    RuleViolation& violation = violations.emplace_back(requester.binary->kind == FileKind::program && !is_known_optional
                                                           ? make_inconclusive_violation(scenario, description)
                                                           : RuleViolation{.message = description});
    violation.path = requester.path;
    violation.discriminator = lookup.name;
    if (violation.verdict == Verdict::unknown) {
      violation.evidence = lookup.load_error.empty() ? describe_search_paths(scenario, lookup)
                                                     : describe_search_result(scenario, lookup);
      violation.fix_candidates = propose_search_path_additions(scenario, lookup);
    }
  }
  return violations;
}

} // namespace

Rule make_optional_library_missing_rule() {
  return {.id = RuleId::optional_library_missing,
          .description = "A file that calls dlopen contains the name of a CUDA library that is not found, although "
                         "other CUDA libraries are. The file does not show whether the library is required. For the "
                         "program being checked the verdict is `unknown`; for a library it is a note.",
          .find_violations = find_optional_library_missing};
}

} // namespace cuvet
