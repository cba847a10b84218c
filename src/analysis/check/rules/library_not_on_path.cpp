#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

#include "util/fs/path.hpp"

namespace cuvet {
namespace {

RuleViolations find_library_not_on_path(const Scenario& scenario) {
  if (find_installed_environment(scenario) == nullptr) {
    return {};
  }
  const Process& process = scenario.process;
  RuleViolations violations;
  for (const LibraryLookup& lookup : process.link_map.lookups) {
    const auto entry = process.python->installed_libraries.find(lookup.name);
    if ((lookup.outcome != LookupOutcome::missing && lookup.outcome != LookupOutcome::assumed) ||
        entry == process.python->installed_libraries.end() || !is_library_required(process.link_map, lookup) ||
        !process.link_map.platform.is_elf()) {
      continue;
    }
    const auto& [path, owner] = entry->second;
    if (find_by_discriminator(violations, owner->name) != nullptr) {
      continue;
    }
    const std::string cause = format("{} is installed, but not on the library search path", get_file_name(path));
    RuleViolation& violation =
        violations.emplace_back(lookup.outcome == LookupOutcome::missing
                                    ? make_library_load_failure(scenario, lookup, cause)
                                    : make_inconclusive_violation(scenario, cause + ", so the target needs its own"));
    violation.path = process.link_map.objects[lookup.requester_index].path;
    violation.discriminator = owner->name;
    violation.is_target_independent = true;
    violation.evidence = {describe_requester(scenario, lookup),
                          format("{} installed it in {}", owner->format_label(), get_parent_directory(path))};
    append_all(violation.evidence, lookup.search_steps);
    violation.fix_candidates = {propose_search_directory(scenario, get_parent_directory(path))};
  }
  return violations;
}

} // namespace

Rule make_library_not_on_path_rule() {
  return {.id = RuleId::library_not_on_path,
          .description = "A CUDA library is installed as a wheel, but its directory is not on the library search path, "
                         "and the package that needs it does not preload it. cuDNN opens its sublibraries by name, so "
                         "preloading only libcudnn is not enough.",
          .find_violations = find_library_not_on_path,
          .subsumed_rules = {RuleId::library_missing}};
}

} // namespace cuvet
