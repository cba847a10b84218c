#include "analysis/check/check_command.hpp"

#include "analysis/check/check_paths.hpp"
#include "analysis/check/inputs/input_ledger.hpp"
#include "analysis/check/result_summary.hpp"
#include "analysis/check/suppression.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {

Report run_check(const CheckRequest& request) {
  if (request.paths.empty()) {
    throw Error("nothing to check: give a program, a library, a directory, a package or an image");
  }
  AnalysisContext context(request.on.root, request.on_progress);
  TargetSet targets = read_targets(context, request.on, HostDetailLevel::runtime_only, GenerationScope::any_cpu);
  for (Target& target : targets.groups) {
    target.config.include_details = request.illustrated;
  }
  Report report = check_paths(context, request.paths, targets);
  remove_inapplicable_targets(targets, report);
  for (const Target& target : targets.groups) {
    TargetName name = make_target_name(target.config.host, target.config.gpu_selection.gpus);
    name.details = std::string(trim_whitespace(target.format_label(name.details)));
    report.target_names.push_back(std::move(name));
  }
  for (Result& result : report.results) {
    add_requirement_assumptions(result);
  }
  append_all(report.findings, targets.unreadable_snapshots);
  finalize_skipped_inputs(report.findings, report.skipped);
  apply_suppressions(report.findings, request.accepted);
  return report;
}

} // namespace cuvet
