#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_cpu_only_torch(const Scenario& scenario) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  const Distribution* torch = environment != nullptr ? scenario.process.python->distribution : nullptr;
  if (!scenario.process.is_metadata_only || torch == nullptr || !torch->is_torch() || torch->cuda_version ||
      scenario.gpu == nullptr) {
    return {};
  }
  // JAX and TensorFlow users install CPU-only torch intentionally, for its data loaders.
  const bool may_be_intentional = std::ranges::any_of(environment->distributions, [](const Distribution& package) {
    return package.name.starts_with("jax-cuda") || package.name == "tensorflow";
  });
  const bool is_for_other_vendor = contains(torch->version, "+") && !contains(torch->version, "+cpu");
  return {{.verdict = may_be_intentional ? Verdict::runs : Verdict::fails,
           .is_warning = may_be_intentional,
           .message = format("{} is {}, and will not use {}", torch->format_label(),
                             is_for_other_vendor ? "built without CUDA" : "a CPU-only build", scenario.gpu->model.name),
           .path = torch->record_path,
           .evidence = {format("{}/torch has no CUDA libraries, and its version.py has no CUDA version",
                               torch->base_directory),
                        "with any driver or toolkit, it raises \"Torch not compiled with CUDA enabled\""},
           .fix_candidates = propose_torch_build(scenario, *torch),
           .package = torch->format_label()}};
}

} // namespace

Rule make_cpu_only_torch_rule() {
  return {.id = RuleId::cpu_only_torch,
          .description = "The torch that Python imports was built without CUDA, like PyPI's build for Windows, and the "
                         "machine has an NVIDIA GPU. The only fix is another build of torch. If JAX or TensorFlow is "
                         "also installed, it may be intentional, so it is a warning.",
          .find_violations = find_cpu_only_torch,
          .scope = RuleScope::including_metadata};
}

} // namespace cuvet
