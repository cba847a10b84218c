#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

// The error that the mismatch is known to cause, or empty.
std::string describe_known_failure(const ToolkitInstallation& toolkit) {
  const auto cicc_version = toolkit.get_component(ComponentKind::cicc).version;
  const auto ptxas_version = toolkit.get_component(ComponentKind::ptxas).version;
  if (cicc_version && ptxas_version &&
      get_nearest_toolkit(*cicc_version).ptx_version > get_nearest_toolkit(*ptxas_version).ptx_version) {
    return "that ptxas cannot read the PTX that this cicc generates";
  }
  if (toolkit.get_component(ComponentKind::headers).has_version_mismatch(toolkit.version) &&
      has_nvcc_feature("refuses headers of another minor", toolkit.version)) {
    return "code that includes Thrust, CUB or libcu++ stops with: CUDA compiler and CUDA toolkit headers are "
           "incompatible";
  }
  return {};
}

BuildFixCandidate suggest_toolkit_reinstall(const ToolkitInstallation& toolkit) {
  // Keep the release of the headers, which come with the runtime, because other packages pin that.
  const auto headers_version = toolkit.get_component(ComponentKind::headers).version;
  const std::string release = to_major_minor(headers_version.value_or(toolkit.version)).str();
  BuildFixCandidate candidate{format("install all its parts at {}", release)};
  // These pip package names exist from CUDA 13 on.
  if (toolkit.layout == ToolkitLayout::pip && headers_version >= Version(13, 0)) {
    candidate.command =
        format("pip install 'nvidia-cuda-nvcc=={0}.*' 'nvidia-cuda-crt=={0}.*' 'nvidia-nvvm=={0}.*'", release);
  } else if (toolkit.layout == ToolkitLayout::conda) {
    candidate.command = format("conda install --prefix {0} cuda-version={1} cuda-nvcc={1}",
                               quote_shell_argument(toolkit.path), release);
  }
  return candidate;
}

BuildRuleViolations find_toolkit_parts_mixed(const BuildScenario& scenario) {
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  if (toolkit == nullptr || !scenario.command.has_device_code) {
    return {};
  }
  const std::vector<ToolkitComponent> mismatched = toolkit->list_mismatched_components();
  if (mismatched.empty()) {
    return {};
  }
  BuildRuleViolation violation{
      .path = toolkit->path,
      .message = format("the parts of the toolkit in {} come from different releases", toolkit->path)};
  for (const ToolkitComponent& component : toolkit->details.components) {
    if (component.version) {
      violation.evidence.push_back(
          format("{}: {}, in {}", to_string(component.kind), component.version->str(), component.path));
    }
  }
  const std::string known_failure = describe_known_failure(*toolkit);
  if (!known_failure.empty()) {
    violation.evidence.push_back(known_failure);
  }
  const bool has_major_mismatch = std::ranges::any_of(mismatched, [&](const ToolkitComponent& component) {
    return component.version->get_major() != toolkit->version.get_major();
  });
  violation.severity = has_major_mismatch || !known_failure.empty() ? Severity::error : Severity::warning;
  violation.fix_candidates = {suggest_toolkit_reinstall(*toolkit)};
  return {violation};
}

} // namespace

BuildRule make_toolkit_parts_mixed_rule() {
  return {RuleId::toolkit_parts_mixed,
          "nvcc, cicc, ptxas, the headers and the runtime in one directory come from different releases, as when pip "
          "or conda pins only some of them. ptxas cannot read a newer cicc's PTX, and from CUDA 13 on Thrust, CUB and "
          "libcu++ reject headers of a different minor version.",
          find_toolkit_parts_mixed};
}

} // namespace cuvet::project
