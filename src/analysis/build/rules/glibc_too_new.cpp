#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_glibc_too_new(const BuildScenario& scenario) {
  const HostIncompatibility* const* incompatibility =
      find_last(scenario.host_incompatibilities,
                [](const HostIncompatibility* candidate) { return candidate->component == HostComponent::glibc; });
  if (incompatibility == nullptr) {
    return {};
  }
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  BuildRuleViolation violation{
      .path = toolkit != nullptr ? toolkit->details.include_directory + "/crt/math_functions.h" : "",
      .message = format("{} does not compile against glibc {}", scenario.toolkit.format_name(),
                        scenario.compiler->glibc_version->str()),
      .evidence = {format("the two declare {} differently, so nvcc stops with: exception specification is incompatible",
                          (*incompatibility)->function_name)},
      .fix_candidates = suggest_toolkit_switch(
          scenario, [&](Version cuda) { return cuda >= (*incompatibility)->first_fixed_toolkit; })};
  violation.fix_candidates.push_back(
      {format("build against a glibc older than {}, in a container or with conda's compilers",
              get_host_incompatibilities().front().min_version.str())});
  violation.fix_candidates.push_back(
      {"add noexcept(true) to the conflicting declarations, in the toolkit's crt/math_functions.h"});
  return {violation};
}

} // namespace

BuildRule make_glibc_too_new_rule() {
  return {
      RuleId::glibc_too_new,
      "glibc 2.41 declares `sinpi` and `cospi`, and 2.42 `rsqrt`, as `noexcept`. Older toolkits declare them without "
      "it, so no CUDA source compiles with any gcc. A toolkit whose header has been patched is not reported.",
      find_glibc_too_new};
}

} // namespace cuvet::project
