#include "analysis/check/inputs/input_ledger.hpp"

#include "analysis/check/inputs/dependency_summary.hpp"
#include "analysis/check/result_summary.hpp"

#include <algorithm>

namespace cuvet {

void InputLedger::add_pending(std::string path) {
  const std::lock_guard lock(m_mutex);
  m_pending_paths.insert(std::move(path));
}

void InputLedger::mark_evaluated(const std::string& path) {
  const std::lock_guard lock(m_mutex);
  m_pending_paths.erase(path);
}

void InputLedger::mark_irrelevant(const DependencySummary& summary) {
  if (summary.is_irrelevant()) {
    mark_evaluated(summary.unit.path);
  }
}

void InputLedger::skip(const std::string& path, std::string reason, bool may_contain_cuda) {
  const std::lock_guard lock(m_mutex);
  m_pending_paths.erase(path);
  m_skipped.emplace(path, SkippedInput{path, std::move(reason), may_contain_cuda});
}

void InputLedger::add_unreadable(UnreadableFile file) {
  const std::lock_guard lock(m_mutex);
  const std::string path = file.path;
  m_pending_paths.erase(path);
  m_skipped.erase(path);
  m_unreadable.emplace(path, std::move(file));
}

std::vector<SkippedInput> InputLedger::list_skipped() const {
  const std::lock_guard lock(m_mutex);
  std::vector<SkippedInput> skipped;
  for (const auto& [path, input] : m_skipped) {
    skipped.push_back(input);
  }
  return skipped;
}

std::vector<UnreadableFile> InputLedger::list_unreadable(BinaryCache& binary_cache) const {
  const std::lock_guard lock(m_mutex);
  std::vector<UnreadableFile> files;
  for (const auto& [path, file] : m_unreadable) {
    files.push_back(file);
  }
  for (const std::string& path : m_pending_paths) {
    const std::string& parse_error = binary_cache.read(path).parse_error;
    files.push_back({path, parse_error.empty() ? "it was not evaluated" : parse_error,
                     parse_error.empty() ? "give its path as an argument" : ""});
  }
  return files;
}

void skip_summaries_if(std::vector<DependencySummary>& summaries, InputLedger& ledger, const std::string& reason,
                       const std::function<bool(const DependencySummary&)>& predicate) {
  std::erase_if(summaries, [&](const DependencySummary& summary) {
    if (!predicate(summary)) {
      return false;
    }
    ledger.skip(summary.unit.path, reason);
    return true;
  });
}

Finding make_unreadable_file_finding(const UnreadableFile& file) {
  Finding finding = make_unreadable_input_finding(file.path, file.error);
  if (!file.remedy.empty()) {
    finding.fixes.push_back({file.remedy});
  }
  return finding;
}

void finalize_skipped_inputs(const std::vector<Finding>& findings, std::vector<SkippedInput>& skipped) {
  for (const Finding& finding : findings) {
    if (has_rule_id(finding, RuleId::unreadable_input)) {
      skipped.push_back({.path = finding.path, .reason = finding.cause, .within = finding.within});
    }
  }
  const auto get_key = [](const SkippedInput& input) { return std::tie(input.within, input.path); };
  std::ranges::stable_sort(skipped, {}, get_key);
  const auto duplicates = std::ranges::unique(skipped, {}, get_key);
  skipped.erase(duplicates.begin(), duplicates.end());
}

} // namespace cuvet
