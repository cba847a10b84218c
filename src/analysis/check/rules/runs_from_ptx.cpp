#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"

namespace cuvet {
namespace {

RuleViolations find_runs_from_ptx(const Scenario& scenario) {
  RuleViolations violations;
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    if (const SelectedImage* selected_ptx = find_first(coverage.selected_images, [](const SelectedImage& selected) {
          return selected.image.kind == ImageKind::ptx;
        })) {
      const std::string& path = coverage.object->path;
      violations.push_back(
          {.message = format("{} is JIT-compiled from its {} PTX on {}, so its first startup is slower", path,
                             selected_ptx->image.get_arch_name(), scenario.gpu->model.name),
           .path = path});
      if (coverage.object->binary->library == nullptr && coverage.object->binary->kind != FileKind::ptx &&
          scenario.jit.force_variable.empty()) {
        violations.back().fix_candidates = propose_rebuild_for_gpu(scenario, *coverage.object);
      }
    }
  }
  return violations;
}

} // namespace

Rule make_runs_from_ptx_rule() {
  return {.id = RuleId::runs_from_ptx,
          .description = "There is no SASS (cubin) for this GPU, so the driver JIT-compiles PTX when a kernel is first "
                         "used. That can take up to many minutes, once for each JIT cache.",
          .find_violations = find_runs_from_ptx};
}

} // namespace cuvet
