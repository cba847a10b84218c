#include "cuvet/report.hpp"

#include "cuvet/build.hpp"
#include "cuvet/doctor.hpp"
#include "cuvet/explain.hpp"
#include "cuvet/migrate.hpp"
#include "cuvet/probe.hpp"
#include "cuvet/run.hpp"
#include "diagnostics/rule_id.hpp"
#include "util/algorithms.hpp"

#include <algorithm>
#include <array>

namespace cuvet {

std::string_view name_of(Verdict verdict) {
  return std::array{"fails", "partial", "unknown", "runs", "no-cuda"}.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<size_t>(severity));
}

std::string_view name_of(Basis basis) {
  return std::array{"verified", "modelled", "suggested"}.at(static_cast<size_t>(basis));
}

std::string MigrateReport::diff() const {
  std::string all;
  for (const FileChange& change : changes) {
    all += change.diff;
  }
  return all;
}

int MigrateReport::exit_status() const {
  const int status = exit_status_of(findings);
  return status == 0 && source_files + build_files == 0 ? 2 : status;
}

std::string_view name_of(StepOutcome outcome) {
  return std::array{"passed", "failed", "skipped"}.at(static_cast<size_t>(outcome));
}

const ProbeStep* Probed::first_failure() const {
  return find_first(steps, [](const ProbeStep& step) { return step.outcome == StepOutcome::failed; });
}

std::vector<Finding> ExplainReport::findings() const {
  std::vector<Finding> all;
  for (const Explanation& explanation : explanations) {
    for (Finding cause : explanation.causes) {
      cause.line = explanation.line;
      cause.evidence.insert(cause.evidence.begin(), explanation.notes.begin(), explanation.notes.end());
      cause.evidence.insert(cause.evidence.begin(), explanation.heading);
      all.push_back(std::move(cause));
    }
  }
  return all;
}

int exit_status_of(const std::vector<Finding>& findings) {
  if (std::ranges::find(findings, Severity::error, &Finding::severity) != findings.end()) {
    return 1;
  }
  const auto is_unreadable_input = [](const Finding& finding) {
    return finding.severity != Severity::note && has_rule_id(finding, RuleId::unreadable_input);
  };
  return std::ranges::any_of(findings, is_unreadable_input) ? 2 : 0;
}

int Report::exit_status() const {
  if (const int status = exit_status_of(findings); status != 0) {
    return status;
  }
  const auto is_inconclusive = [](const Finding& finding) { return finding.undecided && !finding.accepted; };
  const auto has_no_cuda = [](const Result& result) { return result.verdict == Verdict::no_cuda; };
  return std::ranges::any_of(findings, is_inconclusive) || std::ranges::all_of(results, has_no_cuda) ? 2 : 0;
}

int DoctorReport::exit_status() const {
  if (const int status = exit_status_of(findings); status != 0) {
    return status;
  }
  return std::ranges::find(machines, Verdict::unknown, &MachineSummary::verdict) != machines.end() ? 2 : 0;
}

int BuildReport::exit_status() const {
  if (const int status = exit_status_of(findings); status != 0) {
    return status;
  }
  return verdict == Verdict::runs ? 0 : 2;
}

int RunReport::exit_status() const {
  if (status != 0) {
    return status;
  }
  if (verdict == Verdict::fails) {
    return 1;
  }
  return verdict == Verdict::unknown ? 2 : 0;
}

} // namespace cuvet
