#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

std::string describe_library_provider(const LibraryInfo* library, const std::string& name) {
  if (library == nullptr) {
    return "the package that provides " + name;
  }
  const auto cuda_version = library->find_min_cuda(name);
  return format("{} ({}){}", name, library->display_name,
                cuda_version ? format(" from CUDA {}; other major versions are incompatible", cuda_version->get_major())
                             : "");
}

RuleViolation make_missing_library_failure(const Scenario& scenario, const LibraryLookup& lookup) {
  const LoadedObject& requester = scenario.process.link_map.objects[lookup.requester_index];
  const std::string cause = lookup.name + " is not found";
  RuleViolation violation = scenario.process.get_binary().is_python_extension && !scenario.process.python
                                ? make_inconclusive_violation(scenario, cause + ", but Python may load it first")
                                : make_library_load_failure(scenario, lookup, cause);
  violation.path = requester.path;
  violation.evidence = {describe_requester(scenario, lookup)};
  append_all(violation.evidence, describe_search_paths(scenario, lookup));
  return violation;
}

RuleViolations find_library_missing(const Scenario& scenario) {
  RuleViolations violations;
  for (const LibraryLookup& lookup : scenario.process.link_map.lookups) {
    if (lookup.outcome != LookupOutcome::missing || is_libcuda(lookup.name) ||
        !is_library_required(scenario.process.link_map, lookup)) {
      continue;
    }
    // The libraries of one product are missing for the same reason, so report them together.
    const LibraryInfo* library = find_library(lookup.name);
    const std::string product = library != nullptr ? std::string(library->display_name) : lookup.name;
    if (RuleViolation* existing = find_by_discriminator(violations, product)) {
      existing->evidence.push_back(format("{} is missing too", lookup.name));
      continue;
    }
    RuleViolation& violation = violations.emplace_back(make_missing_library_failure(scenario, lookup));
    violation.discriminator = product;
    violation.fix_candidates = propose_provider_install(scenario, lookup);
    append_all(violation.fix_candidates, propose_search_path_additions(scenario, lookup));
    violation.fix_candidates.push_back(
        {.summary = format("install {}", describe_library_provider(library, lookup.name)),
         .is_fallback = !violation.fix_candidates.empty()});
  }
  return violations;
}

} // namespace

Rule make_library_missing_rule() {
  return {.id = RuleId::library_missing,
          .description =
              "A library that the program is linked against, or that it opens with dlopen and requires, is not on the "
              "library search path. The finding lists the search steps, and the files that were skipped for their CPU "
              "architecture or bitness. For a Python extension that is checked outside its environment the verdict is "
              "`unknown`, because the interpreter may load the library first.",
          .find_violations = find_library_missing};
}

} // namespace cuvet
