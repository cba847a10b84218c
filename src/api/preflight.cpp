#include "cuvet/preflight.hpp"

#include "analysis/check/evaluate_units.hpp"
#include "analysis/live/failure_cause.hpp"
#include "analysis/live/live_target.hpp"
#include "api/catch_as_expected.hpp"
#include "diagnostics/rule_id.hpp"
#include "output/text.hpp"
#include "util/algorithms.hpp"
#include "util/os/current_process.hpp"

#include <set>

namespace cuvet {
namespace {

// The executable, and each loaded plug-in that contains device code or a CUDA runtime.
std::vector<CheckUnit> collect_current_process_units(AnalysisContext& context, const TargetConfig& target_config,
                                                     std::vector<std::string> paths) {
  paths.insert(paths.begin(), context.get_file_system().resolve_real_path("/proc/self/exe").value_or("/proc/self/exe"));
  std::vector<CheckUnit> units;
  std::set<const Binary*> loaded_binaries;
  for (const std::string& path : paths) {
    const Binary& binary = context.get_binary_cache().read(path);
    if (units.empty() || (!loaded_binaries.contains(&binary) && (!binary.modules.empty() || binary.contains_runtime))) {
      units.push_back({path});
      for (const LoadedObject& object : context.resolve_dependencies(units.back(), target_config).link_map.objects) {
        loaded_binaries.insert(object.binary);
      }
    }
  }
  return units;
}

Preflight check_current_process() {
  AnalysisContext context(std::nullopt);
  const std::vector<std::string> libraries = list_current_process_libraries();
  const Target local_machine = read_targets(context, {}, HostDetailLevel::runtime_only).groups.at(0);
  Preflight report{Verdict::no_cuda};
  const auto update_verdict = [&](size_t /*group_index*/, size_t /*target_index*/, const std::vector<Result>& results) {
    report.verdict = std::min(report.verdict, results.at(0).verdict);
  };
  for (const CheckUnit& unit : collect_current_process_units(context, local_machine.config, libraries)) {
    const Target target{apply_loaded_libraries(context, unit, local_machine.config, libraries)};
    for (Finding& finding : evaluate_units(context, {{unit}}, {target}, update_verdict)) {
      const bool is_duplicate = std::ranges::any_of(report.findings, [&](const Finding& other) {
        return other.rule == finding.rule && other.path == finding.path;
      });
      if (finding.severity != Severity::note && !is_duplicate) {
        report.findings.push_back(std::move(finding));
      }
    }
  }
  // Without a GPU, `check` cannot give a verdict, but a program that is starting will fail.
  if (std::ranges::any_of(report.findings,
                          [](const Finding& finding) { return has_rule_id(finding, RuleId::no_gpu); })) {
    report = {Verdict::fails, {make_no_gpu_finding("this program needs an NVIDIA GPU")}};
  }

  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  report.message = format_findings_as_text(report.findings);
  return report;
}

} // namespace

Preflight preflight() {
  const auto report = catch_as_expected(check_current_process);
  return report ? *report : Preflight{.message = report.error() + "\n"};
}

} // namespace cuvet
