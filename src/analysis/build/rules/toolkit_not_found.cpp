#include "analysis/build/registry.hpp"
#include "cuda/cuda_version.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolation make_missing_nvcc_violation(const BuildScenario& scenario) {
  const TrackedString& program = scenario.command.program;
  const bool is_named = scenario.toolkit.lookup_error == ToolkitLookupError::named_nvcc_missing;
  BuildRuleViolation violation{.origin = is_named ? program.get_origin() : SourceOffset(),
                               .message =
                                   is_named ? format("there is no {}", program.str()) : "there is no nvcc on the PATH"};
  if (const ToolkitInstallation* installed_toolkit = find_last(
          scenario.machine.installed_toolkits, [](const ToolkitInstallation& toolkit) { return toolkit.has_nvcc; })) {
    const std::string version = installed_toolkit->version.str();
    violation.fix_candidates.push_back({format("use CUDA {}, in {}", version, installed_toolkit->path),
                                        is_named ? "" : format("eval \"$(cuvet toolkit env {})\"", version)});
  }
  violation.fix_candidates.push_back({"install the toolkit; to check the build without it, give --cuda VERSION"});
  return violation;
}

// `flag` is the version argument of CMake's find_package.
std::optional<BuildRuleViolation> check_required_version(const BuildScenario& scenario, const Flag& flag) {
  const bool is_exact = flag.kind == FlagKind::toolkit_version;
  if (!is_exact && flag.kind != FlagKind::minimum_toolkit_version) {
    return std::nullopt;
  }
  const auto required_version = Version::parse(flag.value.str());
  const auto is_acceptable = [&](Version cuda) {
    if (is_exact) {
      return matches_version_prefix(cuda, *required_version) || matches_version_prefix(*required_version, cuda);
    }
    return to_major_minor(cuda) >= to_major_minor(*required_version);
  };
  if (!required_version || is_acceptable(scenario.get_cuda_version())) {
    return std::nullopt;
  }
  return BuildRuleViolation{.flag = &flag,
                            .message = format("it needs CUDA {}{}, and finds {}", required_version->str(),
                                              is_exact ? " exactly" : " or newer", scenario.toolkit.format_name()),
                            .fix_candidates = suggest_toolkit_switch(scenario, is_acceptable)};
}

std::vector<std::string> list_missing_required_components(const BuildScenario& scenario) {
  const ToolkitInstallation* installation = scenario.toolkit.installation;
  if (installation == nullptr || !installation->details.has_elf_nvcc || !scenario.command.has_device_code) {
    return {};
  }
  const bool has_include_flag = scenario.command.find_last_flag(FlagKind::include_directory) != nullptr;
  std::vector<std::string> names;
  for (const ComponentKind kind : installation->list_missing_components()) {
    // The project may provide the runtime and the headers from another directory.
    if (kind != ComponentKind::runtime && (kind != ComponentKind::headers || !has_include_flag)) {
      names.emplace_back(to_string(kind));
    }
  }
  return names;
}

BuildRuleViolations find_toolkit_not_found(const BuildScenario& scenario) {
  const ToolkitSelection& toolkit = scenario.toolkit;
  if (toolkit.lookup_error == ToolkitLookupError::named_nvcc_missing ||
      toolkit.lookup_error == ToolkitLookupError::nvcc_not_on_path) {
    return {make_missing_nvcc_violation(scenario)};
  }
  BuildRuleViolations violations;
  if (toolkit.version && scenario.command.build_system == BuildSystem::cmake) {
    for (const Flag& flag : scenario.command.flags) {
      if (auto violation = check_required_version(scenario, flag)) {
        violations.push_back(std::move(*violation));
      }
    }
  }
  const std::vector<std::string> missing_names = list_missing_required_components(scenario);
  if (!missing_names.empty()) {
    violations.push_back({.path = toolkit.installation->path,
                          .message = format("{} in {} has no {}", toolkit.format_name(), toolkit.installation->path,
                                            join_strings(missing_names, " and no ")),
                          .fix_candidates = {{"install the rest of that release"}}});
  }
  return violations;
}

} // namespace

BuildRule make_toolkit_not_found_rule() {
  return {.id = RuleId::toolkit_not_found,
          .description = "The build runs an nvcc that does not exist, requires a different toolkit version in CMake, "
                         "or uses a toolkit that lacks one of its programs or its headers.",
          .find_violations = find_toolkit_not_found,
          .runs_without_toolkit = true};
}

} // namespace cuvet::project
