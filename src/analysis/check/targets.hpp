#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/check/capture_snapshot.hpp"
#include "cuvet/machine.hpp"
#include "facts/host/read_host.hpp"

#include <memory>
#include <string>
#include <vector>

namespace cuvet {

/// One machine, or a group of equivalent machines.
struct Target {
  TargetConfig config;
  /// Null for a GPU name, and for the local machine under HostDetailLevel::runtime_only.
  std::shared_ptr<const Snapshot> snapshot;
  /// The names of its snapshots.
  std::vector<std::string> machine_names;
  /// The --target argument, unless it names snapshots.
  std::string description;

  /// "NVIDIA H200, driver 580.178.04 [node1 and 7 more]".
  std::string format_name() const;
  std::string format_label(const std::string& gpu_and_driver) const;
};

struct TargetSet {
  std::vector<Target> groups;
  /// For the files in a snapshot directory that could not be read.
  std::vector<Finding> unreadable_snapshots;
  /// The --env variables, which also apply inside a container image.
  Environment environment_overrides;
};

/// Which architectures a generation's name stands for, of those that require a particular CPU.
enum class GenerationScope : uint8_t { local_cpu, any_cpu };

TargetSet read_targets(AnalysisContext& context, const MachineRequest& request, HostDetailLevel detail,
                       GenerationScope generation_scope = GenerationScope::local_cpu);
/// False if the target is a generation's architecture that cannot be paired with the CPU of the evaluated file.
bool is_target_applicable(const Scenario& scenario);
/// Removes the targets that applied to none of the inputs, and their results in `report`.
void remove_inapplicable_targets(TargetSet& targets, Report& report);

/// The variables of `request`, on top of this process's own if it has neither a target nor a root.
Environment make_request_environment(const MachineRequest& request);
Snapshot capture_request_snapshot(AnalysisContext& context, const MachineRequest& request,
                                  SnapshotLibraryScope libraries);
Target make_snapshot_target(std::shared_ptr<const Snapshot> snapshot, bool job_variables,
                            const Environment& overrides = {});

} // namespace cuvet
