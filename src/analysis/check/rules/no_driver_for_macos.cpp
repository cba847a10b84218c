#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_no_driver_for_macos(const Scenario& scenario) {
  if (!scenario.process.uses_cuda || scenario.process.link_map.platform.os != OperatingSystem::macos) {
    return {};
  }
  return {{.verdict = Verdict::fails,
           .message = format("{} is for macOS, which has no current CUDA driver", scenario.get_display_name()),
           .path = scenario.get_path(),
           .evidence = {"the last was for CUDA 10.2, on macOS 10.13 with an Intel processor"},
           .is_target_independent = true,
           .fix_candidates = {{"build it for Linux or Windows"}}}};
}

} // namespace

Rule make_no_driver_for_macos_rule() {
  return {.id = RuleId::no_driver_for_macos,
          .description = "The file is for macOS and uses CUDA. NVIDIA's last driver for macOS came with CUDA 10.2.",
          .find_violations = find_no_driver_for_macos,
          .subsumed_rules = {RuleId::no_gpu}};
}

} // namespace cuvet
