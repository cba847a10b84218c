#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

std::string format_supported_compiler_range(const HostCompiler& compiler, const CompilerLimits& limits) {
  if (compiler.kind == CompilerKind::msvc) {
    return HostCompiler{CompilerKind::msvc, "", limits.min_msvc.value_or(Version()),
                        limits.max_msvc.value_or(Version())}
        .format_name();
  }
  return format("{} up to {}", to_string(compiler.kind),
                (compiler.kind == CompilerKind::gcc ? limits.max_gcc : limits.max_clang)->str());
}

BuildFixCandidates suggest_compiler_fixes(const BuildScenario& scenario) {
  const CompilerLimits limits = scenario.toolkit.get_compiler_limits();
  BuildFixCandidates candidates;
  if (scenario.command.is_windows) {
    candidates.push_back({format("install a toolset within {}, and select it in the project",
                                 format_supported_compiler_range(*scenario.compiler, limits))});
  } else if (const HostCompiler* installed_compiler =
                 find_compatible_compiler(scenario.machine.installed_compilers, limits, scenario.get_cuda_version())) {
    candidates.push_back(suggest_host_compiler(scenario, *installed_compiler));
  } else if (limits.max_gcc) {
    const Version max_version = *limits.max_gcc;
    const bool is_max_compatible =
        is_compiler_compatible({CompilerKind::gcc, "", max_version, max_version}, limits, scenario.get_cuda_version());
    candidates.push_back({format("install g++ {}, and give it to nvcc as its host compiler",
                                 is_max_compatible ? max_version.str() : std::to_string(max_version.get_major() - 1))});
  }
  if (scenario.compiler) {
    append_all(candidates, suggest_toolkit_switch(scenario, [&](Version cuda) {
                 return is_compiler_compatible(*scenario.compiler, CompilerLimits::lookup(cuda), cuda);
               }));
  }
  return candidates;
}

BuildRuleViolations find_host_compiler_rejected(const BuildScenario& scenario) {
  const Flag* flag = scenario.compiler_flag;
  if (scenario.is_compiler_missing && flag != nullptr) {
    return {{.flag = flag,
             .message = format("the host compiler {} does not exist", flag->value.str()),
             .fix_candidates = suggest_compiler_fixes(scenario)}};
  }
  if (!scenario.compiler) {
    return {};
  }
  const HostCompiler& compiler = *scenario.compiler;
  const CompilerLimits limits = scenario.toolkit.get_compiler_limits();
  const Tristate support = evaluate_compiler_support(compiler, limits);
  const HostIncompatibility* const* incompatibility =
      find_first(scenario.host_incompatibilities,
                 [](const HostIncompatibility* candidate) { return candidate->component == HostComponent::gcc; });
  if (support == Tristate::yes && incompatibility == nullptr) {
    return {};
  }
  BuildRuleViolation violation{.flag = flag,
                               .path = compiler.path,
                               .message =
                                   format("{} rejects {}", scenario.toolkit.format_name(), compiler.format_name()),
                               .fix_candidates = suggest_compiler_fixes(scenario)};
  if (support == Tristate::yes) {
    violation.message = format("the nvcc of {} cannot parse the {} of {}", scenario.toolkit.format_name(),
                               (*incompatibility)->function_name, compiler.format_name());
    violation.evidence.emplace_back("code that includes <functional> stops with: parameter packs not expanded");
  } else {
    violation.evidence.push_back(format("{} accepts {}",
                                        limits.host_config_path.empty() ? "it" : limits.host_config_path,
                                        format_supported_compiler_range(compiler, limits)));
  }
  if (flag == nullptr) {
    violation.evidence.push_back(format("nvcc uses {} by default", compiler.path));
  }
  if (support == Tristate::unknown) {
    return {{.severity = Severity::note,
             .flag = flag,
             .message = format("{} rejects the later releases of the toolset {}", scenario.toolkit.format_name(),
                               compiler.path),
             .evidence = violation.evidence,
             .fix_candidates = {{"to evaluate your release, pass -D VCToolsVersion=14.NN"}}}};
  }
  if (support == Tristate::no && scenario.command.has_option("allow-unsupported-compiler")) {
    violation.severity = Severity::warning;
    violation.evidence.emplace_back(
        "the build disables that check, so it may fail later, in the compiler's own headers");
  }
  return {violation};
}

} // namespace

BuildRule make_host_compiler_rejected_rule() {
  return {RuleId::host_compiler_rejected,
          "The host compiler is missing, is outside the range in this toolkit's `host_config.h`, or passes that check "
          "and has headers that this nvcc cannot parse. Setting `CC` or `CXX` does not change nvcc's host compiler, "
          "except under torch.",
          find_host_compiler_rejected};
}

} // namespace cuvet::project
