#include "analysis/build/nvcc_features.hpp"
#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_standard_rejected(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  for (const Flag& flag : scenario.command.flags) {
    if (flag.kind != FlagKind::language_standard || flag.value.has_unknown() ||
        scenario.command.compiler_driver != CompilerDriver::nvcc) {
      continue;
    }
    const std::string& name = flag.value.str();
    const NvccFeature* feature = find_first(get_nvcc_features(), [&](const NvccFeature& candidate) {
      return get_feature_kind(candidate) == NvccFeatureKind::standard && candidate.name == name;
    });
    const NvccFeature* newest_standard = find_last(get_nvcc_features(), [&](const NvccFeature& candidate) {
      return get_feature_kind(candidate) == NvccFeatureKind::standard &&
             candidate.is_available_in(scenario.get_cuda_version());
    });
    const auto& compiler = scenario.compiler;
    const bool is_supported = feature != nullptr ? feature->is_available_in(scenario.get_cuda_version())
                                                 : is_cuda_newer_than_tables(scenario.get_cuda_version());
    if (!is_supported) {
      BuildRuleViolation& violation = violations.emplace_back(BuildRuleViolation{
          .flag = &flag,
          .message = format("the nvcc of {} does not support -std={}", scenario.toolkit.format_name(), name)});
      violation.fix_candidates = {{newest_standard != nullptr
                                       ? format("use a standard up to {}, spelt in that way", newest_standard->name)
                                       : "remove the option"}};
      append_all(violation.fix_candidates, suggest_toolkit_switch(scenario, [&](Version cuda) {
                   return feature != nullptr && feature->is_available_in(cuda);
                 }));
    } else if (feature != nullptr && compiler && compiler->kind == CompilerKind::gcc &&
               compiler->version < feature->min_gcc) {
      violations.push_back({.severity = Severity::warning,
                            .flag = &flag,
                            .message = format("nvcc ignores -std={} with {}", name, compiler->format_name()),
                            .fix_candidates = {{format("use gcc {} or newer", feature->min_gcc->str())}}});
    }
  }
  return violations;
}

} // namespace

BuildRule make_standard_rejected_rule() {
  return {RuleId::standard_rejected,
          "The build asks for a C++ standard that this nvcc does not have, or spells it as only gcc does. A standard "
          "that the host compiler lacks is ignored, with a warning.",
          find_standard_rejected};
}

} // namespace cuvet::project
