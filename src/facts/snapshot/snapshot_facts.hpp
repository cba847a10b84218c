#pragma once

#include "cuvet/doctor.hpp"
#include "facts/snapshot/snapshot.hpp"

#include <vector>

namespace cuvet {

/// The parts of a snapshot that can change independently.
enum class SnapshotSection : uint8_t {
  system,
  gpus,
  kernel_module,
  devices,
  driver_libraries,
  libraries,
  tools,
  variables
};

struct SnapshotFact {
  SnapshotSection section = SnapshotSection::system;
  Fact fact;
  /// Omitted from the summary, but shown in a diff.
  bool is_detail = false;
  /// Computed from other facts, so it is never the cause of a finding.
  bool is_derived = false;
};

/// The snapshot as names and display values. Machines with equal facts are equivalent.
std::vector<SnapshotFact> collect_snapshot_facts(const Snapshot& snapshot, bool with_libraries = true);

struct SnapshotDifference {
  SnapshotSection section = SnapshotSection::system;
  FactChange change;
  bool is_derived = false;
};

/// Sorted by section.
std::vector<SnapshotDifference> compare_snapshots(const Snapshot& before, const Snapshot& after);
/// Returns `base` with `section` copied from `source`.
Snapshot replace_snapshot_section(Snapshot base, const Snapshot& source, SnapshotSection section);

} // namespace cuvet
