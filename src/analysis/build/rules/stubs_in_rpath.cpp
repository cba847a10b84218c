#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_stubs_in_rpath(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  for (const auto& [flag, is_loadable] : scenario.stub_rpaths) {
    violations.push_back(
        {.severity = is_loadable ? Severity::error : Severity::warning,
         .flag = flag,
         .message = format("the stubs directory {} goes into the program's RPATH", flag->value.str()),
         .evidence = {is_loadable ? "it contains a libcuda.so.1, which shadows the driver's"
                                  : "on any machine where it contains a libcuda.so.1, that file shadows the driver's"},
         .fix_candidates = {{"keep the stubs directory in -L, and remove it from RPATH"}},
         .cuda_error =
             is_loadable ? std::optional(to_reported_status(CudaStatus::stub_library, scenario.get_cuda_version()).code)
                         : std::nullopt});
  }
  return violations;
}

} // namespace

BuildRule make_stubs_in_rpath_rule() {
  return {RuleId::stubs_in_rpath,
          "The toolkit's `stubs` directory is for linking only. In an RPATH, it makes ld.so load the stub `libcuda`, "
          "which fails with error 34, on any machine where that directory has a `libcuda.so.1`.",
          find_stubs_in_rpath};
}

} // namespace cuvet::project
