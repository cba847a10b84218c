#include "analysis/check/finding_collector.hpp"

#include "analysis/check/result_summary.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {

void FindingCollector::add(size_t unit_index, size_t target_index, const Evaluation& evaluation,
                           const RuleViolation& violation, const Target& target) {
  const bool is_shared = violation.is_target_independent && target.machine_names.empty();
  const std::string target_name = is_shared ? "" : target.format_label(evaluation.result.target);
  const auto& status = m_binary_cache.get_status(violation.path);
  const auto [position, is_new] =
      m_entry_index_by_key.emplace(std::tuple(violation.rule, status.value_or(FileStatus()).id,
                                              status ? "" : violation.path, violation.discriminator, target_name),
                                   m_entries.size());
  if (is_new) {
    m_entries.push_back({make_finding(violation, target_name), unit_index, target_index, &evaluation, &violation});
    m_entries.back().finding.machines = target.machine_names;
    return;
  }
  Entry& entry = m_entries[position->second];
  const std::string& path = evaluation.unit_name;
  if (violation.get_severity() == Severity::error && path != entry.evaluation->unit_name &&
      (entry.other_affected_paths.empty() || path != entry.other_affected_paths.back())) {
    entry.other_affected_paths.push_back(path);
  }
}

std::vector<Finding> FindingCollector::finalize_with_fixes(EvaluationMatrix& matrix) && {
  std::vector<Finding> findings(m_entries.size());
  run_in_parallel(m_entries.size(), [&](size_t index) {
    Entry& entry = m_entries[index];
    entry.finding.fixes =
        matrix.verify_fixes(entry.unit_index, entry.target_index, *entry.evaluation, *entry.violation);
    if (!entry.other_affected_paths.empty()) {
      entry.finding.evidence.push_back("this also affects " + format_list(entry.other_affected_paths, 5));
    }
    findings[index] = std::move(entry.finding);
  });
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

} // namespace cuvet
