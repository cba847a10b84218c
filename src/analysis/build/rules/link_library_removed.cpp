#include "analysis/build/nvcc_features.hpp"
#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_link_library_removed(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  // A relative or unknown library directory may contain a copy that the project builds itself.
  const bool may_have_local_copy = std::ranges::any_of(scenario.command.flags, [](const Flag& flag) {
    return flag.kind == FlagKind::library_directory && flag.value[0] != '/';
  });
  for (const Flag* flag : scenario.unresolved_libraries) {
    const std::string name = replace_all(flag->value.str(), "CUDA::", "");
    const NvccFeature* feature = find_first(get_nvcc_features(), [&](const NvccFeature& candidate) {
      return get_feature_kind(candidate) == NvccFeatureKind::library && name.starts_with(candidate.name) &&
             !candidate.is_available_in(scenario.get_cuda_version());
    });
    if (feature != nullptr) {
      const bool is_cmake_target = name != flag->value.str();
      violations.push_back({.severity = may_have_local_copy && !is_cmake_target ? Severity::warning : Severity::error,
                            .flag = flag,
                            .message = format("it links {}, which was removed in CUDA {}", flag->value.str(),
                                              feature->removed_in->str()),
                            .fix_candidates = {{std::string(feature->advice)}}});
      if (is_cmake_target && feature->name == "nvToolsExt") {
        violations.back().fix_candidates.push_back({"if a package such as Torch asks for it, define the target first, "
                                                    "as an imported interface that links CUDA::nvtx3"});
      }
    }
  }
  return violations;
}

} // namespace

BuildRule make_link_library_removed_rule() {
  return {RuleId::link_library_removed,
          "The build links a library that was removed from this toolkit, such as `cutil` or `nvToolsExt`, and no "
          "directory on its library path has a copy.",
          find_link_library_removed};
}

} // namespace cuvet::project
