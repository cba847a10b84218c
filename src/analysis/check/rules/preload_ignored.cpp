#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_preload_ignored(const Scenario& scenario) {
  RuleViolations violations;
  for (const LibraryLookup& lookup : scenario.process.link_map.lookups) {
    if (lookup.dependency_kind == DependencyKind::preloaded &&
        (lookup.outcome == LookupOutcome::missing || lookup.outcome == LookupOutcome::unloadable)) {
      violations.push_back(
          {.message = format("{} from {} cannot be loaded, and will be ignored", lookup.name, lookup.candidate.source),
           .path = lookup.name});
    }
  }
  return violations;
}

} // namespace

Rule make_preload_ignored_rule() {
  return {.id = RuleId::preload_ignored,
          .description = "ld.so cannot load an entry of `LD_PRELOAD` or /etc/ld.so.preload. It prints an error and "
                         "continues without it.",
          .find_violations = find_preload_ignored};
}

} // namespace cuvet
