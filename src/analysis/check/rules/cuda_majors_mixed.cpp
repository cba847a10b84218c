#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_cuda_majors_mixed(const Scenario& scenario) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  if (environment == nullptr || !scenario.process.is_metadata_only ||
      scenario.process.python->distribution != nullptr) {
    return {};
  }
  std::map<int, std::vector<std::string>> names_by_major;
  for (const Distribution& distribution : environment->distributions) {
    if (distribution.cuda_version && distribution.cuda_version->get_major() != 0 && !distribution.is_shadowed &&
        (distribution.is_nvidia() || distribution.info != nullptr)) {
      names_by_major[distribution.cuda_version->get_major()].push_back(distribution.name);
    }
  }
  if (names_by_major.size() < 2) {
    return {};
  }
  RuleViolation violation{
      .message = format("{} has packages for {} CUDA major versions", scenario.get_path(), names_by_major.size()),
      .path = scenario.get_path(),
      .is_target_independent = true};
  for (const auto& [major, names] : names_by_major) {
    violation.evidence.push_back(format("CUDA {}: {}", major, format_list(names, 4)));
  }
  return {violation};
}

} // namespace

Rule make_cuda_majors_mixed_rule() {
  return {.id = RuleId::cuda_majors_mixed,
          .description = "An environment has packages for more than one CUDA major version. Each package loads its own "
                         "libraries, so this alone is harmless; other rules report a package that loads another's.",
          .find_violations = find_cuda_majors_mixed,
          .scope = RuleScope::including_metadata};
}

} // namespace cuvet
