#include "analysis/build/nvcc_features.hpp"
#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

// A feature matches every `option` that starts with its name, unless more letters make it a different option.
const NvccFeature* find_nvcc_option_feature(std::string_view option) {
  option.remove_prefix(option.starts_with("--") ? 2 : 1);
  return find_first(get_nvcc_features(), [&](const NvccFeature& candidate) {
    const std::string_view suffix = option.substr(std::min(option.size(), candidate.name.size()));
    const bool is_name_complete = suffix.empty() || suffix[0] == '=' || is_digit(suffix[0]) ||
                                  !is_letter(candidate.name.back()) || candidate.name == "Wno-unused";
    if (!option.starts_with(candidate.name) || !is_name_complete) {
      return false;
    }
    const NvccFeatureKind kind = get_feature_kind(candidate);
    return kind == NvccFeatureKind::option || kind == NvccFeatureKind::host_option;
  });
}

BuildRuleViolations find_option_rejected(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  const CompileCommand& command = scenario.command;
  const bool forwards_unknown_options =
      command.has_option("forward-unknown-to-host") || command.has_option("forward-unknown-opts");
  for (const Flag& flag : command.flags) {
    const NvccFeature* feature = flag.kind == FlagKind::option && command.compiler_driver == CompilerDriver::nvcc
                                     ? find_nvcc_option_feature(flag.value.str())
                                     : nullptr;
    if (feature == nullptr) {
      continue;
    }
    const std::string& text = flag.value.str();
    if (get_feature_kind(*feature) == NvccFeatureKind::option &&
        !feature->is_available_in(scenario.get_cuda_version())) {
      BuildRuleViolation& violation = violations.emplace_back(BuildRuleViolation{
          .flag = &flag,
          .message = format("the nvcc of {} {} {}", scenario.toolkit.format_name(),
                            feature->removed_in ? "no longer supports" : "does not yet support", text),
          .fix_candidates = {{"remove the option"}}});
      append_all(violation.fix_candidates, suggest_toolkit_switch(scenario, [&](Version cuda) {
                   return !feature->removed_in && feature->is_available_in(cuda);
                 }));
    } else if (get_feature_kind(*feature) == NvccFeatureKind::host_option && !forwards_unknown_options) {
      const std::string replacement = text.starts_with("-Wl,") ? "-Xlinker " + text.substr(4) : "-Xcompiler " + text;
      violations.push_back({.flag = &flag,
                            .message = format("nvcc does not accept {}, which is a host compiler option", text),
                            .fix_candidates = {{"write " + replacement}}});
    }
  }
  return violations;
}

} // namespace

BuildRule make_option_rejected_rule() {
  return {RuleId::option_rejected,
          "nvcc is given an option that it no longer supports, does not yet support, or that belongs to the host "
          "compiler. Only the options in `data/nvcc_features.csv` are checked.",
          find_option_rejected};
}

} // namespace cuvet::project
