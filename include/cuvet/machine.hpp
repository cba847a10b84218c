#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// Which machine to evaluate against. By default, this one.
struct MachineRequest {
  /// Descriptions such as "RTX 4090, driver 550", snapshot files, or directories of snapshots.
  std::vector<std::string> targets;
  /// A directory to treat as "/". Input paths are then inside it.
  std::optional<std::string> root;
  /// Evaluated as if set. The process's own variables count only when there is neither a target nor a root.
  std::map<std::string, std::string> variables;
  /// Also apply the variables, such as CUDA_VISIBLE_DEVICES, of the job that took a snapshot.
  bool job_variables = false;
};

} // namespace cuvet
