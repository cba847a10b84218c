#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"
#include "cuda/toolkit.hpp"

namespace cuvet {
namespace {

RuleViolation make_toolkit_unfit_violation(const ToolkitInstallation& toolkit, const char* discriminator,
                                           const std::string& problem, const std::string& fix_summary,
                                           Severity severity) {
  return {.is_warning = severity == Severity::warning,
          .message = format("nvcc {} in {} {}", toolkit.version.str(), toolkit.path, problem),
          .path = toolkit.path,
          .discriminator = discriminator,
          .fix_candidates = {{fix_summary}}};
}

std::optional<RuleViolation> check_toolkit_output(const Scenario& scenario, const ToolkitInstallation& toolkit) {
  const ArchInfo* arch_info = find_arch(scenario.get_arch().value_or(Arch()));
  const auto& driver = scenario.driver;
  std::string fix_summary = "use another toolkit";
  if (arch_info != nullptr && driver) {
    if (const auto newest_version = find_newest_toolkit_for_arch(arch_info->arch, driver->cuda_version)) {
      fix_summary = format("use CUDA {}", newest_version->str());
    }
  }
  if (driver && driver->supports_runtime(toolkit.version) == Tristate::no) {
    return make_toolkit_unfit_violation(toolkit, "driver",
                                        format("builds programs that {} cannot start", driver->get_display_name()),
                                        fix_summary, Severity::warning);
  }
  if (arch_info == nullptr) {
    return std::nullopt;
  }
  if (!arch_info->is_supported_by(toolkit.version)) {
    const bool is_dropped = toolkit.version > arch_info->first_toolkit;
    const std::string problem = format("cannot generate SASS (cubin) for {}{}", arch_info->arch.to_string(),
                                       is_dropped ? "" : ", so the driver must JIT-compile its programs' PTX");
    return make_toolkit_unfit_violation(toolkit, "gpu", problem, fix_summary,
                                        is_dropped ? Severity::warning : Severity::note);
  }
  if (driver && driver->supports_ptx(get_nearest_toolkit(toolkit.version).ptx_version) == Tristate::no) {
    return make_toolkit_unfit_violation(
        toolkit, "ptx", format("generates PTX that {} cannot JIT-compile", driver->get_display_name()),
        format("always build with -arch={}", arch_info->arch.to_string()), Severity::note);
  }
  return std::nullopt;
}

RuleViolations find_toolkit_unfit(const Scenario& scenario) {
  const ToolkitInstallation* toolkit = find_toolkit_on_path(scenario.host.tools);
  if (toolkit == nullptr) {
    return {};
  }
  RuleViolations violations;
  if (auto violation = check_toolkit_output(scenario, *toolkit)) {
    violations.push_back(std::move(*violation));
  }
  const ToolkitInfo& info = get_nearest_toolkit(toolkit->version);
  const auto gcc_version = scenario.host.tools.gcc_version;
  // The conda and Debian packages select a compatible host compiler themselves.
  const bool uses_default_gcc = toolkit->layout != ToolkitLayout::conda && toolkit->layout != ToolkitLayout::debian;
  if (uses_default_gcc && gcc_version && info.cuda == toolkit->version && info.max_gcc &&
      gcc_version->get_major() > info.max_gcc->get_major()) {
    violations.push_back(make_toolkit_unfit_violation(
        *toolkit, "gcc", format("rejects gcc {}", gcc_version->str()),
        format("select an older gcc with -ccbin g++-{}", info.max_gcc->get_major()), Severity::note));
  }
  return violations;
}

} // namespace

Rule make_toolkit_unfit_rule() {
  return {RuleId::toolkit_unfit,
          "What the toolkit on the `PATH` builds will not run on this machine, because of its driver or its GPU, or "
          "the toolkit rejects the default gcc. Programs built elsewhere are not affected.",
          find_toolkit_unfit,
          {},
          RuleScope::host_only};
}

} // namespace cuvet
