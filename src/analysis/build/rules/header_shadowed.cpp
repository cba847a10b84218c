#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_header_shadowed(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  for (const ShadowingFile& shadowing_file : scenario.shadowing_headers) {
    const bool has_major_mismatch =
        shadowing_file.version && shadowing_file.version->get_major() != scenario.get_cuda_version().get_major();
    const bool is_shadowing_certain = shadowing_file.shadows_toolkit_file && !shadowing_file.is_inferred_from_path;
    const std::string& directory = shadowing_file.flag->value.str();
    const std::string release = shadowing_file.version ? "CUDA " + shadowing_file.version->str() : "another release";
    BuildRuleViolation violation{
        .severity = has_major_mismatch && is_shadowing_certain ? Severity::error : Severity::warning,
        .flag = shadowing_file.flag,
        .message =
            format("{} is from {}, and shadows {} of {}", shadowing_file.path, release,
                   shadowing_file.is_inferred_from_path ? "the headers" : "that", scenario.toolkit.format_name()),
        .fix_candidates = {
            {format("remove {} from the include path", directory)},
            {"if the build needs other files in that directory, move the old toolkit headers out of it"}}};
    if (is_shadowing_certain) {
      violation.fix_candidates[0].overrides = {{.removed_include_directory = directory}};
    }
    if (shadowing_file.is_inferred_from_path) {
      violation.evidence.emplace_back(
          "that directory is not accessible here, so the version is inferred from its name");
    } else if (scenario.toolkit.installation != nullptr) {
      violation.evidence.push_back(
          format("the toolkit's own headers are in {}", scenario.toolkit.installation->details.include_directory));
    }
    violations.push_back(std::move(violation));
  }
  return violations;
}

} // namespace

BuildRule make_header_shadowed_rule() {
  return {RuleId::header_shadowed,
          "A directory on the include path has `cuda.h` or another toolkit header from a different release, which "
          "shadows the toolkit's. Declarations are then missing or different. A different major version is an error, "
          "and a different minor version is a warning.",
          find_header_shadowed};
}

} // namespace cuvet::project
