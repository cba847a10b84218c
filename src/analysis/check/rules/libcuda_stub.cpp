#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_libcuda_stub(const Scenario& scenario) {
  if (scenario.libcuda.state != LibcudaState::stub) {
    return {};
  }
  const LibraryLookup& lookup = *scenario.libcuda.lookup;
  RuleViolation violation = make_failure_violation(scenario, CudaStatus::stub_library,
                                                   "it loads the toolkit's stub libcuda instead of the driver's");
  violation.path = lookup.candidate.path;
  violation.evidence = describe_search_result(scenario, lookup);
  violation.fix_candidates = propose_search_path_removals(scenario, lookup);
  violation.fix_candidates.push_back(
      {.summary = format("remove {} from the library search path, and add the driver's libcuda", lookup.candidate.path),
       .is_fallback = !violation.fix_candidates.empty()});
  return {violation};
}

} // namespace

Rule make_libcuda_stub_rule() {
  return {.id = RuleId::libcuda_stub,
          .description = "ld.so resolves libcuda to the toolkit's stub, which is only for linking on machines with no "
                         "driver. Every call to it fails. Stubs on `LIBRARY_PATH`, or in any other directory that "
                         "ld.so does not search, are harmless.",
          .find_violations = find_libcuda_stub};
}

} // namespace cuvet
