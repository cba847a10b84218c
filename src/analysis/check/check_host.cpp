#include "analysis/check/check_host.hpp"

#include "analysis/check/evaluate_units.hpp"
#include "facts/snapshot/snapshot_facts.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <map>

namespace cuvet {

namespace {

size_t get_machine_count(const Target& group) { return group.machine_names.size(); }

std::string get_gpu_model_name(const Target& group) {
  const std::vector<Gpu>& gpus = group.snapshot->host.gpus;
  return gpus.empty() ? "" : gpus[0].model.name;
}

Finding make_outlier_finding(const Target& group, const Target& reference) {
  constexpr size_t k_max_difference_count = 6;
  Finding finding{.rule = to_string(RuleId::odd_machine),
                  .severity = Severity::note,
                  .message = format("{} {} from the {} like {}", format_list(group.machine_names, 3),
                                    get_machine_count(group) == 1 ? "differs" : "differ",
                                    format_count(get_machine_count(reference), "machine"), reference.machine_names[0]),
                  .target = group.format_name(),
                  .machines = group.machine_names};
  for (const SnapshotDifference& difference : compare_snapshots(*reference.snapshot, *group.snapshot)) {
    const FactChange& change = difference.change;
    if (difference.section != SnapshotSection::variables && finding.evidence.size() < k_max_difference_count) {
      finding.evidence.push_back(format("{}: {}, not {}", change.name, change.after.empty() ? "none" : change.after,
                                        change.before.empty() ? "none" : change.before));
    }
  }
  return finding;
}

// Clusters mix GPU models on purpose, so a group is compared with the largest one that has the same model.
std::vector<Finding> find_outlier_groups(const std::vector<Target>& groups) {
  std::map<std::string, const Target*> largest_by_model;
  for (const Target& group : groups) {
    const Target*& largest = largest_by_model[get_gpu_model_name(group)];
    if (largest == nullptr || get_machine_count(*largest) < get_machine_count(group)) {
      largest = &group;
    }
  }
  const Target& largest_group = *std::ranges::max_element(groups, {}, get_machine_count);

  std::vector<Finding> findings;
  for (const Target& group : groups) {
    const Target* reference = largest_by_model[get_gpu_model_name(group)];
    if (reference == &group && get_machine_count(group) == 1) {
      reference = &largest_group;
    }
    if (get_machine_count(group) != 0 && 2 * get_machine_count(group) <= get_machine_count(*reference)) {
      findings.push_back(make_outlier_finding(group, *reference));
    }
  }
  return findings;
}

MachineSummary summarize_machine(const Target& group, const Result& result) {
  MachineSummary summary{group.format_name(), group.machine_names};
  if (!group.snapshot->host.gpus.empty() || result.verdict != Verdict::runs) {
    summary.verdict = result.verdict;
    summary.cuda_error = result.cuda_error;
  }
  for (SnapshotFact& entry : collect_snapshot_facts(*group.snapshot)) {
    const bool is_ignored_variable =
        entry.section == SnapshotSection::variables && !group.config.environment.contains(entry.fact.name);
    if (!entry.is_detail && !is_ignored_variable) {
      summary.facts.push_back(std::move(entry.fact));
    }
  }
  return summary;
}

} // namespace

DoctorReport diagnose_hosts(AnalysisContext& context, TargetSet targets, std::optional<size_t> expected_gpu_count) {
  for (Target& target : targets.groups) {
    if (target.snapshot == nullptr) {
      throw Error("--target '{}' is a GPU name; expected a snapshot file or a directory of snapshots",
                  target.description);
    }
    target.config.host.expected_gpu_count = expected_gpu_count.value_or(target.config.host.expected_gpu_count);
  }
  DoctorReport report;
  const CheckUnit generic_program{std::string(k_generic_program_path)};
  report.findings = evaluate_units(context, {{generic_program}}, targets.groups,
                                   [&](size_t /*group_index*/, size_t index, const std::vector<Result>& results) {
                                     report.machines.push_back(summarize_machine(targets.groups[index], results.at(0)));
                                   });
  append_all(report.findings, targets.unreadable_snapshots);
  append_all(report.findings, find_outlier_groups(targets.groups));
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  return report;
}

RuleInfo get_odd_machine_rule_info() {
  return {RuleId::odd_machine,
          "In a directory of snapshots, a group of machines differs from a group at least twice its size that has the "
          "same GPU model; a single machine with a GPU model of its own is compared with the largest group. The "
          "finding lists the differences.",
          {Subcommand::doctor}};
}

} // namespace cuvet
