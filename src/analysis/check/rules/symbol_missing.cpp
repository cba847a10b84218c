#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

// An unversioned symbol does not identify its library, so any DT_NEEDED library that shadows another copy is a
// candidate.
std::vector<const LibraryLookup*> find_candidate_providers(const LinkMap& link_map,
                                                           const UnresolvedSymbols& unresolved) {
  std::vector<const LibraryLookup*> lookups;
  for (const LibraryLookup& lookup : link_map.lookups) {
    if (lookup.outcome != LookupOutcome::found) {
      continue;
    }
    const auto& needed_names = link_map.objects[unresolved.requester_index].binary->linkage.needed;
    const bool is_candidate = unresolved.provider_index
                                  ? lookup.object_index == *unresolved.provider_index
                                  : !lookup.shadowed.empty() && contains_value(needed_names, lookup.name);
    if (is_candidate) {
      lookups.push_back(&lookup);
    }
  }
  return lookups;
}

RuleViolations find_symbol_missing(const Scenario& scenario) {
  const LinkMap& link_map = scenario.process.link_map;
  RuleViolations violations;
  for (const UnresolvedSymbols& unresolved : scenario.process.unresolved_symbols) {
    if (!unresolved.parse_error.empty()) {
      continue;
    }
    const std::string& requester = link_map.objects[unresolved.requester_index].path;
    const std::string provider = unresolved.provider_index ? link_map.objects[*unresolved.provider_index].path : "";
    const std::string requirement_line = format("{} needs {}", requester, format_unresolved_symbols(unresolved));
    if (RuleViolation* existing =
            find_first(violations, [&](const RuleViolation& reported) { return reported.path == provider; })) {
      existing->evidence.push_back(requirement_line);
      continue;
    }

    RuleViolation violation{.verdict = Verdict::fails,
                            .path = unresolved.provider_index ? provider : requester,
                            .evidence = {requirement_line},
                            .is_target_independent = true};
    set_failure_message(violation, scenario.get_display_name() + " will fail to load",
                        format("{} {}", unresolved.provider_index ? provider + " lacks" : "no library defines",
                               format_unresolved_symbols(unresolved, 1)));
    for (const LibraryLookup* lookup : find_candidate_providers(link_map, unresolved)) {
      append_all(violation.evidence, describe_search_result(scenario, *lookup));
      append_all(violation.fix_candidates, propose_search_path_removals(scenario, *lookup));
    }
    violation.fix_candidates.push_back(
        {format("use the version of {} that {} was built against",
                unresolved.provider_index ? get_file_name(provider) : "each library", get_file_name(requester))});
    violations.push_back(std::move(violation));
  }
  return violations;
}

} // namespace

Rule make_symbol_missing_rule() {
  return {.id = RuleId::symbol_missing,
          .description = "The library that ld.so resolves lacks a symbol or symbol version that another file in the "
                         "process needs, usually because an older copy shadows the correct one. A missing version "
                         "fails at startup; a missing function fails at its first call at the latest.",
          .find_violations = find_symbol_missing};
}

} // namespace cuvet
