#pragma once

#include "analysis/check/evaluation_matrix.hpp"
#include "analysis/check/targets.hpp"

#include <map>
#include <tuple>
#include <vector>

namespace cuvet {

/// Collects findings, so that a cause that several units share is reported, and its fixes are verified, once.
class FindingCollector {
public:
  explicit FindingCollector(BinaryCache& binary_cache) : m_binary_cache(binary_cache) {}

  /// `evaluation` and `violation` must belong to the matrix that is later passed to finalize_with_fixes.
  void add(size_t unit_index, size_t target_index, const Evaluation& evaluation, const RuleViolation& violation,
           const Target& target);

  /// Errors first.
  std::vector<Finding> finalize_with_fixes(EvaluationMatrix& matrix) &&;

private:
  struct Entry {
    Finding finding;
    size_t unit_index = 0;
    size_t target_index = 0;
    const Evaluation* evaluation = nullptr;
    const RuleViolation* violation = nullptr;
    std::vector<std::string> other_affected_paths;
  };

  BinaryCache& m_binary_cache;
  std::vector<Entry> m_entries;
  /// By rule, file ID (or path, if the file does not exist), discriminator and target.
  std::map<std::tuple<RuleId, FileId, std::string, std::string, std::string>, size_t> m_entry_index_by_key;
};

} // namespace cuvet
