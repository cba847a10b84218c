#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_project_names_toolkit(const BuildScenario& scenario) {
  const ToolkitSelection& toolkit = scenario.toolkit;
  if (toolkit.lookup_error != ToolkitLookupError::import_missing) {
    return {};
  }
  const TrackedString& version = toolkit.missing_import_flag->full_text;
  BuildRuleViolation violation{
      .origin = version.get_origin(),
      .message = format("it imports the build files of CUDA {}, which Visual Studio does not have", version.str()),
      .evidence = {toolkit.importable_versions.empty()
                       ? "its BuildCustomizations directory has those of no CUDA version"
                       : "its BuildCustomizations directory has those of CUDA " +
                             format_list(toolkit.importable_versions)}};
  if (!toolkit.importable_versions.empty()) {
    const std::string newest_version =
        std::ranges::max(toolkit.importable_versions, {}, [](const std::string& text) { return Version::parse(text); });
    violation.fix_candidates.push_back({format(
        "change {} to {} in the imports of both the .props and the .targets file", version.str(), newest_version)});
  }
  violation.fix_candidates.push_back({format("install CUDA {} with its Visual Studio integration", version.str())});
  return {violation};
}

} // namespace

BuildRule make_project_names_toolkit_rule() {
  return {.id = RuleId::project_names_toolkit,
          .description = "A Visual Studio project imports the build files of one CUDA version by name, and Visual "
                         "Studio has none for that version. The project does not load.",
          .find_violations = find_project_names_toolkit,
          .runs_without_toolkit = true};
}

} // namespace cuvet::project
