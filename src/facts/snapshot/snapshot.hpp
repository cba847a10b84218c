#pragma once

#include "facts/host/host.hpp"
#include "facts/loader/recorded_system.hpp"
#include "util/memoize.hpp"
#include "util/os/process.hpp"

#include <memory>
#include <string>
#include <string_view>

namespace cuvet {

/// The facts of one machine. `doctor` evaluates these, whether they were just captured or read from a file.
struct Snapshot {
  Host host;
  /// Never null. Machines with the same libraries share one.
  std::shared_ptr<const RecordedSystem> recorded_system;
  /// The driver's environment variables, which are specific to a job and not to the machine.
  Environment job_variables;
  /// The snapshot was not anonymized.
  bool has_identifying_data = false;
};

std::string serialize_snapshot(const Snapshot& snapshot);

/// Maps JSON text to its parsed form. Libraries are most of a snapshot, and a fleet has few distinct sets of them.
using RecordedSystemCache = MemoizedMap<std::string, std::shared_ptr<const RecordedSystem>>;

/// Throws Error, without a file name, if `text` is corrupt or has a newer schema.
Snapshot parse_snapshot(std::string_view text, RecordedSystemCache& system_cache);

} // namespace cuvet
