#pragma once

#include "cuvet/report.hpp"
#include "facts/binary/binary_cache.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <set>

namespace cuvet {

struct DependencySummary;

/// A file that was not read, although it could change the verdict.
struct UnreadableFile {
  std::string path;
  std::string error;
  /// The step that would settle it. May be empty.
  std::string remedy = {};
};

/// The disposition of each file of an Input. A file that is given none is reported as unreadable, so code that drops a
/// file without a reason makes the verdict `unknown` and not `runs`. Thread-safe.
class InputLedger {
public:
  /// Registers a file that needs a disposition.
  void add_pending(std::string path);
  /// It is a unit, or a unit loads it.
  void mark_evaluated(const std::string& path);
  /// Has no effect unless `summary` shows that the whole file was parsed and that it does not use CUDA.
  void mark_irrelevant(const DependencySummary& summary);
  /// For a file that cannot change the verdict, for `reason`. It is listed in the report.
  void skip(const std::string& path, std::string reason, bool may_contain_cuda = true);
  void add_unreadable(UnreadableFile file);

  std::vector<SkippedInput> list_skipped() const;
  /// Includes each file that is still pending.
  std::vector<UnreadableFile> list_unreadable(BinaryCache& binary_cache) const;

private:
  mutable std::mutex m_mutex;
  std::set<std::string> m_pending_paths;
  std::map<std::string, SkippedInput> m_skipped;
  std::map<std::string, UnreadableFile> m_unreadable;
};

/// Removes the summaries that satisfy `predicate`, and records them as skipped for `reason`.
void skip_summaries_if(std::vector<DependencySummary>& summaries, InputLedger& ledger, const std::string& reason,
                       const std::function<bool(const DependencySummary&)>& predicate);

Finding make_unreadable_file_finding(const UnreadableFile& file);
/// Adds the subject of each `unreadable-input` finding to `skipped`, sorts it, and removes repeated paths.
void finalize_skipped_inputs(const std::vector<Finding>& findings, std::vector<SkippedInput>& skipped);

} // namespace cuvet
