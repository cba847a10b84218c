#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_toolkits_disagree(const Scenario& scenario) {
  const HostTools& tools = scenario.host.tools;
  std::vector<Version> versions;
  std::vector<std::string> evidence;
  for (const ToolkitInstallation& toolkit : tools.toolkits) {
    if (!toolkit.referencing_variables.empty()) {
      append_unique(versions, toolkit.version);
      evidence.push_back(
          format("{}: CUDA {} in {}", format_list(toolkit.referencing_variables), toolkit.version.str(), toolkit.path));
    }
  }
  if (!tools.invalid_cuda_home.empty()) {
    evidence.push_back(format("CUDA_HOME: no toolkit in {}", tools.invalid_cuda_home));
  } else if (versions.size() < 2) {
    return {};
  }
  const ToolkitInstallation* active_toolkit = find_toolkit_on_path(tools);
  const bool is_cuda_home_wrong =
      active_toolkit != nullptr &&
      (!tools.invalid_cuda_home.empty() || std::ranges::any_of(tools.toolkits, [&](const ToolkitInstallation& toolkit) {
        return toolkit.version != active_toolkit->version && toolkit.is_referenced_by("CUDA_HOME");
      }));
  return {{.is_warning = true,
           .message = versions.size() < 2 ? "CUDA_HOME is a directory with no toolkit"
                                          : "the environment names different CUDA toolkits",
           .evidence = evidence,
           .is_target_independent = true,
           .fix_candidates = {
               {"set them all to the same toolkit",
                is_cuda_home_wrong ? "export CUDA_HOME=" + quote_shell_argument(active_toolkit->path) : ""}}}};
}

} // namespace

Rule make_toolkits_disagree_rule() {
  return {RuleId::toolkits_disagree,
          "`PATH`, `CUDA_HOME` and `LD_LIBRARY_PATH` name different toolkits, or `CUDA_HOME` names none. Builds then "
          "mix one's compiler with another's headers and libraries.",
          find_toolkits_disagree,
          {},
          RuleScope::host_only};
}

} // namespace cuvet
