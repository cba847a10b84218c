#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_torch_predates_gpu(const Scenario& scenario) {
  const auto& python = scenario.process.python;
  const Distribution* package = python && !python->environment->is_installed ? python->distribution : nullptr;
  const Requirement* torch_requirement = package != nullptr ? package->find_requirement("torch") : nullptr;
  const auto arch = scenario.get_arch();
  if (torch_requirement == nullptr || torch_requirement->is_optional || !arch || !scenario.process.needs_driver) {
    return {};
  }
  const TorchBuildInfo* first_build =
      find_first(get_known_torch_builds(), [&](const TorchBuildInfo& build) { return build.supports_arch(*arch); });
  if (first_build == nullptr || first_build == get_known_torch_builds().data() ||
      torch_requirement->allows_at_least(first_build->first_torch_version)) {
    return {};
  }
  RuleViolation violation = make_failure_violation(scenario, CudaStatus::no_image_for_device,
                                                   "the torch that it depends on has no build for this GPU");
  violation.is_driver_independent = true;
  violation.path = torch_requirement->text;
  violation.evidence = {format("it depends on {}", torch_requirement->text),
                        format("torch's builds support {} from {}, with CUDA {}", arch->to_string(),
                               first_build->first_torch_version.str(), first_build->cuda_version.str())};
  violation.fix_candidates = {{format("build it against torch {} or newer", first_build->first_torch_version.str())}};
  return {violation};
}

} // namespace

Rule make_torch_predates_gpu_rule() {
  return {.id = RuleId::torch_predates_gpu,
          .description = "A wheel requires torch versions for which no published build supports this GPU, so the wheel "
                         "cannot run on it regardless of its own device code.",
          .find_violations = find_torch_predates_gpu};
}

} // namespace cuvet
