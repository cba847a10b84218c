#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_gpus_hidden(const Scenario& scenario) {
  const auto& visible_devices = scenario.gpu_selection.visible_devices;
  if (!scenario.process.needs_driver || !visible_devices ||
      (!visible_devices->has_duplicate &&
       (!visible_devices->gpu_indexes.empty() || visible_devices->is_indeterminate))) {
    return {};
  }
  const std::string name = "CUDA_VISIBLE_DEVICES";
  const std::string& value = scenario.environment.at(name);
  RuleViolation violation =
      visible_devices->has_duplicate
          ? make_failure_violation(scenario, CudaStatus::invalid_device, name + " lists a GPU twice")
          : make_failure_violation(scenario, CudaStatus::no_device, name + " hides every GPU");
  violation.path = "";
  violation.evidence = {format("{}={}", name, quote_shell_argument(value))};
  if (!visible_devices->has_duplicate && !value.empty()) {
    violation.evidence.push_back(
        format("its first entry, '{}', is neither the zero-based index nor the UUID of a GPU on this machine",
               visible_devices->first_invalid_entry));
  }
  violation.fix_candidates = {propose_unset_variable(name),
                              {.summary = format("set {} to the GPUs that it should use", name), .is_fallback = true}};
  return {violation};
}

} // namespace

Rule make_gpus_hidden_rule() {
  return {.id = RuleId::gpus_hidden,
          .description = "`CUDA_VISIBLE_DEVICES` selects no GPU (error 100) or lists one twice (error 101). The driver "
                         "parses it only up to the first invalid entry, and accepts no keywords such as `all`.",
          .find_violations = find_gpus_hidden};
}

} // namespace cuvet
