#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_toolkit_differs_from_torch(const BuildScenario& scenario) {
  const TorchInstallation* torch = scenario.torch;
  if (torch == nullptr || torch->cuda_version == to_major_minor(scenario.get_cuda_version())) {
    return {};
  }
  const std::string major = std::to_string(scenario.get_cuda_version().get_major());
  BuildRuleViolation violation{.origin = scenario.command.origin,
                               .evidence = {format("torch {} is in {}", torch->version, torch->directory)}};
  if (scenario.toolkit.installation != nullptr) {
    violation.evidence.push_back(format("the build uses the toolkit in {}", scenario.toolkit.installation->path));
  }
  if (!torch->cuda_version) {
    violation.message = "it builds a CUDA extension for a torch that has no CUDA";
    violation.fix_candidates = {{format("replace torch with its build for CUDA {}", major)}};
    return {violation};
  }
  violation.message = format("the toolkit is {}, and torch was built with CUDA {}", scenario.toolkit.format_name(),
                             torch->cuda_version->str());
  if (torch->cuda_version->get_major() == scenario.get_cuda_version().get_major()) {
    violation.severity = Severity::note;
    violation.origin = {};
    violation.evidence.emplace_back("torch prints a warning and continues");
  } else {
    violation.fix_candidates = suggest_toolkit_switch(scenario, [&](Version cuda) {
      return cuda.get_major() == torch->cuda_version->get_major() && cuda >= torch->cuda_version;
    });
    violation.fix_candidates.push_back({format("replace torch with its build for CUDA {}", major)});
  }
  return {violation};
}

} // namespace

BuildRule make_toolkit_differs_from_torch_rule() {
  return {RuleId::toolkit_differs_from_torch,
          "An extension is built with a toolkit whose CUDA major version differs from that of torch, which torch "
          "rejects; or torch has no CUDA support. A different minor version is allowed.",
          find_toolkit_differs_from_torch};
}

} // namespace cuvet::project
