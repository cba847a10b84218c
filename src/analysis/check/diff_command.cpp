#include "analysis/check/diff_command.hpp"

#include "analysis/check/check_host.hpp"
#include "analysis/check/snapshot_command.hpp"
#include "facts/snapshot/fleet.hpp"
#include "facts/snapshot/snapshot_facts.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::vector<Finding> diagnose_snapshot(const Snapshot& snapshot) {
  AnalysisContext context(std::nullopt);
  auto findings =
      diagnose_hosts(context, {.groups = {make_snapshot_target(std::make_shared<Snapshot>(snapshot), true)}}).findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::note; });
  return findings;
}

bool has_finding_for_rule(const std::vector<Finding>& findings, const std::string& rule) {
  return std::ranges::find(findings, rule, &Finding::rule) != findings.end();
}

struct SectionTrial {
  SnapshotSection section;
  /// The findings with only this section's changes reverted, and with only them applied.
  std::vector<Finding> findings_if_reverted;
  std::vector<Finding> findings_if_applied;
};

std::vector<SectionTrial> run_section_trials(const Snapshot& before, const Snapshot& after,
                                             const std::vector<SnapshotDifference>& changes) {
  std::vector<SectionTrial> trials;
  for (const SnapshotDifference& difference : changes) {
    if (const SnapshotSection section = difference.section; trials.empty() || trials.back().section != section) {
      trials.push_back({section, diagnose_snapshot(replace_snapshot_section(after, before, section)),
                        diagnose_snapshot(replace_snapshot_section(before, after, section))});
    }
  }
  return trials;
}

// A change explains a finding if reverting it alone removes the finding. If no single revert does, it is enough that
// applying it alone causes the finding.
void assign_finding_to_changes(Finding& finding, const std::vector<SectionTrial>& trials,
                               std::vector<SnapshotDifference>& changes) {
  const auto is_resolved_by_revert = [&](const SectionTrial& trial) {
    return !has_finding_for_rule(trial.findings_if_reverted, finding.rule);
  };
  const bool has_resolving_revert = std::ranges::any_of(trials, is_resolved_by_revert);
  for (auto& [section, change, is_derived] : changes) {
    const SectionTrial& trial = *std::ranges::find(trials, section, &SectionTrial::section);
    if (!is_derived && (has_resolving_revert ? is_resolved_by_revert(trial)
                                             : has_finding_for_rule(trial.findings_if_applied, finding.rule))) {
      append_unique(change.explains, finding.rule);
      finding.evidence.push_back(format("changed: {} was {}, and is now {}", change.name,
                                        change.before.empty() ? "not there" : change.before,
                                        change.after.empty() ? "gone" : change.after));
    }
  }
}

} // namespace

DiffReport run_diff(const DiffRequest& request) {
  const auto files = make_real_file_system();
  const Snapshot before = read_snapshot(*files, request.old_snapshot);
  AnalysisContext context(request.on.root);
  Snapshot after = request.new_snapshot ? read_snapshot(*files, *request.new_snapshot)
                                        : take_shareable_snapshot(context, request.on, before.has_identifying_data);
  after.host.is_remote = true;
  // A GPU that has disappeared is an error, although having no GPU is not.
  after.host.expected_gpu_count =
      static_cast<size_t>(std::ranges::count_if(before.host.gpus, &Gpu::is_listed_by_driver));

  std::vector<SnapshotDifference> changes = compare_snapshots(before, after);
  const std::vector<Finding> old_findings = diagnose_snapshot(before);
  const std::vector<Finding> new_findings = diagnose_snapshot(after);
  DiffReport report;
  Lazy<std::vector<SectionTrial>> trials;
  for (Finding finding : new_findings) {
    if (!has_finding_for_rule(old_findings, finding.rule)) {
      assign_finding_to_changes(finding, trials.get([&] { return run_section_trials(before, after, changes); }),
                                changes);
      report.findings.push_back(std::move(finding));
    }
  }
  for (const Finding& finding : old_findings) {
    if (!has_finding_for_rule(new_findings, finding.rule)) {
      append_unique(report.cured, finding.rule);
    }
  }
  std::ranges::transform(changes, std::back_inserter(report.changes), &SnapshotDifference::change);
  return report;
}

} // namespace cuvet
