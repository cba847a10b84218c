#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct DoctorRequest {
  /// Targets must be snapshots.
  MachineRequest on;
  /// Fewer usable GPUs than this is an error.
  std::optional<size_t> expected_gpus;
};

struct Fact {
  std::string name;
  std::string value;
  /// For a fact about one of several installations, such as a toolkit: its directory, with which `name` ends.
  std::string path = {};
};

/// One machine, or a group of equivalent machines.
struct MachineSummary {
  std::string target;
  /// The names of its snapshots.
  std::vector<std::string> machines;
  /// Whether CUDA programs can work there at all; `no_cuda` without a GPU.
  Verdict verdict = Verdict::no_cuda;
  std::optional<int> cuda_error;
  std::vector<Fact> facts;
};

struct DoctorReport {
  std::vector<MachineSummary> machines;
  /// Errors first, and root causes ahead of the rest.
  std::vector<Finding> findings;

  /// 1 after an error, 2 when the verdict is unknown, else 0.
  int exit_status() const;
};

/// Diagnoses a machine's CUDA installation.
tl::expected<DoctorReport, std::string> doctor(const DoctorRequest& request);

struct SnapshotRequest {
  /// It takes no targets.
  MachineRequest on;
  /// Keep user names, home directories, the host's name and GPU UUIDs.
  bool identifying = false;
};

struct TakenSnapshot {
  std::string json;
  /// For naming the file. It is not in `json`.
  std::string host_name;
};

tl::expected<TakenSnapshot, std::string> snapshot(const SnapshotRequest& request);

struct DiffRequest {
  std::string old_snapshot;
  /// With none, the machine that `on` names, as it is now.
  std::optional<std::string> new_snapshot;
  MachineRequest on;
};

struct FactChange {
  std::string name;
  /// Empty for a fact that was added or removed.
  std::string before;
  std::string after;
  /// The rules of the new findings that this change accounts for.
  std::vector<std::string> explains;
};

struct DiffReport {
  std::vector<FactChange> changes;
  /// Errors and warnings that the new machine has and the old one does not.
  std::vector<Finding> findings;
  /// The rules of the findings that only the old machine has.
  std::vector<std::string> cured;

  int exit_status() const { return exit_status_of(findings); }
};

/// What changed, and does it matter?
tl::expected<DiffReport, std::string> diff(const DiffRequest& request);

} // namespace cuvet
