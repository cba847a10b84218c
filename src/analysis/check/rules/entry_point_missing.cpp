#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_entry_point_missing(const Scenario& scenario) {
  const Container* container = scenario.contents_result != nullptr ? scenario.container : nullptr;
  if (container == nullptr || container->entry_point_name.empty()) {
    return {};
  }
  std::optional<EntryPointError> error = container->entry_point_error;
  if (container->entry_point_path.empty()) {
    error = EntryPointError{"is not in the image",
                            "add the file, correct ENTRYPOINT or CMD, or mount it when the container starts"};
  }
  if (!error) {
    return {};
  }
  RuleViolation violation{.verdict = error->is_certain ? Verdict::fails : Verdict::unknown,
                          .path = container->entry_point_name,
                          .is_target_independent = true,
                          .fix_candidates = {{error->remedy}}};
  set_failure_message(violation, scenario.get_path() + (error->is_certain ? " will not start" : " may not start"),
                      format("its entry point, {}, {}", container->entry_point_name, error->cause));
  return {violation};
}

} // namespace

Rule make_entry_point_missing_rule() {
  return {.id = RuleId::entry_point_missing,
          .description = "The entry point of a container image cannot be executed. It does not exist at its path or on "
                         "the image's `PATH`, has no execute permission, is empty or corrupt, or has no valid `#!` "
                         "line; or one of these applies to its script interpreter or ELF interpreter.",
          .find_violations = find_entry_point_missing,
          .scope = RuleScope::including_metadata};
}

} // namespace cuvet
