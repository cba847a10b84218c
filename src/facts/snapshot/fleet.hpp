#pragma once

#include "facts/snapshot/snapshot.hpp"
#include "util/fs/file_system.hpp"

#include <memory>
#include <string>
#include <vector>

namespace cuvet {

/// Machines whose snapshots have the same facts.
struct MachineGroup {
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<std::string> machine_names;
};

struct Fleet {
  /// Largest first.
  std::vector<MachineGroup> groups;
  /// The path and error message of each unreadable file.
  std::vector<std::pair<std::string, std::string>> read_errors;
};

/// Throws Error, whose message includes `path`.
Snapshot read_snapshot(const FileSystem& files, const std::string& path);
/// `path` is a snapshot, or a directory of *.json snapshots. Job variables separate groups only if
/// `with_job_variables`.
Fleet read_fleet(const FileSystem& files, const std::string& path, bool with_job_variables);

} // namespace cuvet
