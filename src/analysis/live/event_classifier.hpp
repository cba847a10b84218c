#pragma once

#include "analysis/live/trace.hpp"
#include "cuvet/run.hpp"
#include "facts/binary/binary_cache.hpp"

#include <optional>
#include <vector>

namespace cuvet {

struct TracedFailure {
  const TraceEvent* event = nullptr;
  /// In the current numbering. Empty if libcuda was not found and no runtime converted that to a status.
  std::optional<int> status;
  /// No driver call failed: libcuda was not found, or the runtime rejected it.
  bool is_before_driver_call = false;
};

struct ClassifiedEvents {
  /// In chronological order.
  std::vector<TracedFailure> failures;
  std::vector<ExpectedStatus> expected_statuses;
};

/// Separates failures from the nonzero statuses that a correct program also receives.
ClassifiedEvents classify_events(BinaryCache& binaries, const Trace& trace, bool has_exit_code_0);

} // namespace cuvet
