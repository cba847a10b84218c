#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_disruptive_driver_variables(const Scenario& scenario) {
  if (!scenario.is_first_gpu()) {
    return {};
  }
  RuleViolations violations;
  const auto add_violation = [&](Severity severity, const std::string& name, std::string_view effect) {
    violations.push_back({.is_warning = severity == Severity::warning,
                          .message = format("{} {}", name, effect),
                          .discriminator = name,
                          .fix_candidates = {propose_unset_variable(name)}});
  };
  const auto is_enabled = [&](std::string_view name) {
    const std::string* value = find_env_variable(scenario.environment, name);
    return value != nullptr && *value == "1";
  };
  if (!scenario.jit.force_variable.empty()) {
    add_violation(Severity::warning, scenario.jit.force_variable,
                  "makes the driver ignore SASS (cubin), so programs without PTX fail with error 209");
  }
  if (!scenario.jit.disable_variable.empty()) {
    add_violation(Severity::warning, scenario.jit.disable_variable,
                  "disables PTX JIT compilation, so programs without SASS (cubin) for this GPU fail with error 223");
  }
  if (is_enabled("CUDA_LAUNCH_BLOCKING")) {
    add_violation(Severity::note, "CUDA_LAUNCH_BLOCKING", "makes every kernel launch synchronous, which is slow");
  }
  if (is_enabled("CUDA_CACHE_DISABLE")) {
    add_violation(Severity::note, "CUDA_CACHE_DISABLE", "disables the JIT cache, so PTX is recompiled at every start");
  }
  if (const auto& visible_devices = scenario.gpu_selection.visible_devices;
      visible_devices && !visible_devices->gpu_indexes.empty() && !visible_devices->is_indeterminate &&
      !visible_devices->first_invalid_entry.empty()) {
    add_violation(Severity::warning, "CUDA_VISIBLE_DEVICES",
                  format("is parsed only up to the invalid entry '{}', which leaves {}",
                         visible_devices->first_invalid_entry,
                         format_count(visible_devices->gpu_indexes.size(), "GPU")));
  }
  return violations;
}

} // namespace

Rule make_driver_variable_rule() {
  return {.id = RuleId::driver_variable,
          .description = "An environment variable affects every CUDA program: it forces or disables PTX JIT "
                         "compilation, slows kernel launches, or lists GPUs that the driver ignores.",
          .find_violations = find_disruptive_driver_variables,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
