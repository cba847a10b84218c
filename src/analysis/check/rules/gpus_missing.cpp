#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_gpus_missing(const Scenario& scenario) {
  const Host& host = scenario.host;
  if (scenario.gpu != nullptr && !scenario.is_first_gpu()) {
    return {};
  }
  std::vector<std::string> unusable_gpu_lines;
  bool has_unbound_gpu = false;
  for (const Gpu& gpu : host.gpus) {
    if (host.platform == HostPlatform::linux_pc && !gpu.is_initialized_by_driver()) {
      unusable_gpu_lines.push_back(
          format("{} at {} is {}", gpu.model.name, gpu.bus_id,
                 gpu.is_bound_to_other_driver() ? "bound to " + gpu.bound_driver : "not initialized by the driver"));
      has_unbound_gpu = has_unbound_gpu || gpu.bound_driver.empty();
    }
  }
  const size_t working_count = host.gpus.size() - unusable_gpu_lines.size();
  if (working_count < host.expected_gpu_count) {
    return {{.verdict = Verdict::fails,
             .message = format("this machine has {}, expected {}", format_count(working_count, "working GPU"),
                               host.expected_gpu_count),
             .evidence = unusable_gpu_lines,
             .fix_candidates = {{"look for the cause in the kernel log", "sudo dmesg | cuvet explain"}}}};
  }
  if (has_unbound_gpu && working_count != 0) {
    return {{.is_warning = true, .message = "not every NVIDIA GPU here is usable", .evidence = unusable_gpu_lines}};
  }
  return {};
}

} // namespace

Rule make_gpus_missing_rule() {
  return {.id = RuleId::gpus_missing,
          .description =
              "Fewer GPUs work than `--expect-gpus` specifies, or than an earlier snapshot had. Without an expected "
              "count, a GPU on the PCI bus that NVIDIA's kernel module has not initialized is a warning.",
          .find_violations = find_gpus_missing,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
