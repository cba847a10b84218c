#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_mixed_gpus(const Scenario& scenario) {
  const std::vector<Gpu>& gpus = scenario.gpu_selection.gpus;
  std::vector<std::string> arch_names;
  for (const Gpu& gpu : gpus) {
    append_unique(arch_names, gpu.model.arch ? gpu.model.arch->to_string() : "an unknown architecture");
  }
  if (arch_names.size() < 2 || !scenario.is_first_gpu()) {
    return {};
  }
  return {{.message = format("the GPUs differ, so programs need code for {}", format_list(arch_names)),
           .evidence = {"CUDA device indexes match nvidia-smi's only with CUDA_DEVICE_ORDER=PCI_BUS_ID"}}};
}

} // namespace

Rule make_mixed_gpus_rule() {
  return {.id = RuleId::mixed_gpus,
          .description = "The GPUs have different architectures. Programs need device code for each, and CUDA orders "
                         "them fastest first, unlike nvidia-smi.",
          .find_violations = find_mixed_gpus,
          .scope = RuleScope::host_only};
}

} // namespace cuvet
