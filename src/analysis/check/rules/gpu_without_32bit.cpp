#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_gpu_without_32bit(const Scenario& scenario) {
  const ArchInfo* arch_info = find_arch(scenario.get_arch().value_or(Arch()));
  if (!scenario.process.needs_driver || scenario.process.link_map.platform.bitness != 32 || arch_info == nullptr ||
      arch_info->supports_32bit) {
    return {};
  }
  return {{.is_warning = true,
           .message = format("{} is a 32-bit program, which NVIDIA does not support on {} GPUs", scenario.get_path(),
                             arch_info->generation),
           .path = scenario.get_path(),
           .fix_candidates = {{"use a 64-bit build"}}}};
}

} // namespace

Rule make_gpu_without_32bit_rule() {
  return {.id = RuleId::gpu_without_32bit,
          .description = "NVIDIA supports 32-bit CUDA programs only on Ada and earlier GPUs. The behavior on later "
                         "GPUs has not been measured, so this is a warning.",
          .find_violations = find_gpu_without_32bit};
}

} // namespace cuvet
