#include "analysis/check/rules/common/dependency_checks.hpp"
#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_libcuda_missing(const Scenario& scenario) {
  const LibraryLookup* lookup = scenario.libcuda.lookup;
  const LinkMap& link_map = scenario.process.link_map;
  const bool is_foreign_architecture = link_map.platform.bitness == 64 && !link_map.lookups.empty() &&
                                       link_map.lookups[0].dependency_kind == DependencyKind::interpreter &&
                                       link_map.lookups[0].has_failed();
  if (scenario.libcuda.state != LibcudaState::missing || lookup->outcome == LookupOutcome::corrupt ||
      is_foreign_architecture) {
    return {};
  }

  const std::string library_name = format("{}{}", link_map.platform.bitness == 32 ? "32-bit " : "", lookup->name);
  const bool is_missing = lookup->outcome == LookupOutcome::missing;
  RuleViolation violation = make_failure_violation(scenario, predict_status_without_libcuda(scenario),
                                                   is_missing ? format("there is no {}", library_name)
                                                              : format("{} cannot be loaded", lookup->candidate.path));
  if (is_missing) {
    violation.path = lookup->name;
    violation.evidence = {describe_requester(scenario, *lookup)};
    append_all(violation.evidence, describe_search_paths(scenario, *lookup));
    violation.fix_candidates = propose_search_path_additions(scenario, *lookup);
  } else {
    violation.path = lookup->candidate.path;
    violation.evidence = {lookup->load_error};
    append_all(violation.evidence, describe_search_result(scenario, *lookup));
    violation.fix_candidates = propose_search_path_removals(scenario, *lookup);
  }

  if (is_missing && lookup->name != k_libcuda_soname) {
    violation.fix_candidates.push_back(
        {format("make it open {}, the only name that every driver installs", k_libcuda_soname)});
    return {violation};
  }
  const std::string driver_suffix =
      scenario.host.kernel_driver ? " of " + scenario.host.kernel_driver->get_display_name() : "";
  violation.fix_candidates.push_back(
      propose_libcuda_install(scenario, format("install the {}{}", library_name, driver_suffix)));
  violation.fix_candidates.back().is_fallback =
      violation.fix_candidates.size() > 1 && violation.fix_candidates.front().scenario_override;
  return {violation};
}

} // namespace

Rule make_libcuda_missing_rule() {
  return {.id = RuleId::libcuda_missing,
          .description = "libcuda, the driver's user-mode library, is not found or cannot be loaded. The runtime "
                         "reports this as error 35, \"driver version is insufficient\", although no upgrade will help. "
                         "A 32-bit program needs a 32-bit libcuda, which is a separate package.",
          .find_violations = find_libcuda_missing};
}

} // namespace cuvet
