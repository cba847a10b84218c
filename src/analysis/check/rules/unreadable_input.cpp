#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_unreadable_input(const Scenario& scenario) {
  RuleViolations violations;
  const auto add_violation_if_error = [&](const std::string& path, const std::string& cause) {
    if (!cause.empty()) {
      violations.push_back(make_unreadable_input_violation(path, cause));
    }
  };

  const Binary& binary = scenario.process.get_binary();
  add_violation_if_error(scenario.get_path(), binary.parse_error);
  if (binary.kind == FileKind::script) {
    add_violation_if_error(scenario.get_path(), "it is a script, so what runs depends on its environment");
    violations.back().fix_candidates = {
        {"check the program that it starts, or the Python environment or library directory that it uses"}};
  } else if (binary.kind == FileKind::unsupported && binary.unsupported_container.empty()) {
    add_violation_if_error(scenario.get_path(),
                           format("it is {}, a format that cuvet does not read", binary.format_name));
  }
  for (const LibraryLookup& lookup : scenario.process.link_map.lookups) {
    if (lookup.outcome == LookupOutcome::corrupt && lookup.dependency_kind != DependencyKind::ptx_compiler) {
      add_violation_if_error(lookup.candidate.path, lookup.load_error);
    }
  }
  for (const UnresolvedSymbols& unresolved : scenario.process.unresolved_symbols) {
    add_violation_if_error(scenario.process.link_map.objects[unresolved.requester_index].path, unresolved.parse_error);
  }
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    add_violation_if_error(coverage.object->path, coverage.parse_error);
  }
  return violations;
}

} // namespace

RuleViolation make_unreadable_input_violation(const std::string& path, std::string_view cause) {
  return {.verdict = Verdict::unknown,
          .message = format("cannot read {}: {}", path, cause),
          .path = path,
          .is_target_independent = true,
          .rule = RuleId::unreadable_input,
          .cause = std::string(cause)};
}

Rule make_unreadable_input_rule() {
  return {.id = RuleId::unreadable_input,
          .description = "A file is missing, corrupt, truncated, a script, or in a format that cuvet does not read. It "
                         "may contain CUDA code, so the verdict is `unknown`, and the check does not pass.",
          .find_violations = find_unreadable_input};
}

} // namespace cuvet
