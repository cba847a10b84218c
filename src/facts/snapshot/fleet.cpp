#include "facts/snapshot/fleet.hpp"

#include "facts/snapshot/path_redactor.hpp"
#include "facts/snapshot/snapshot_facts.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/memoize.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr size_t k_max_snapshot_size = size_t{4} << 20;

std::string read_snapshot_text(const FileSystem& files, const std::string& path) {
  std::string text = files.read(path, k_max_snapshot_size + 1);
  if (text.size() > k_max_snapshot_size) {
    throw Error("it exceeds the snapshot size limit of 4 MiB");
  }
  return text;
}

Snapshot parse_remote_snapshot(std::string_view text, RecordedSystemCache& system_cache) {
  Snapshot snapshot = parse_snapshot(text, system_cache);
  snapshot.host.is_remote = true;
  return snapshot;
}

std::string compute_equivalence_key(const std::vector<SnapshotFact>& snapshot_facts, bool with_job_variables) {
  std::string key;
  for (const SnapshotFact& snapshot_fact : snapshot_facts) {
    if (with_job_variables || snapshot_fact.section != SnapshotSection::variables) {
      key.append(snapshot_fact.fact.name).append("=").append(snapshot_fact.fact.value).append("\n");
    }
  }
  return remove_placeholder_numbers(key);
}

std::string derive_machine_name(std::string_view path) {
  const std::string_view name = get_file_name(path);
  return std::string(name.substr(0, to_lowercase(name).ends_with(".json") ? name.size() - 5 : name.size()));
}

using SharedSnapshot = std::shared_ptr<const Snapshot>;

// Returns one shared Snapshot for all the texts that have the same facts. Thread-safe.
class SnapshotInterner {
public:
  explicit SnapshotInterner(bool with_job_variables) : m_with_job_variables(with_job_variables) {}

  SharedSnapshot parse_and_intern(const std::string& text) {
    Snapshot snapshot = parse_remote_snapshot(text, m_system_cache);
    const SharedSystem& system = intern_system(snapshot.recorded_system);
    const std::string key =
        compute_equivalence_key(collect_snapshot_facts(snapshot, /*with_libraries=*/false), m_with_job_variables);
    return m_snapshots_by_key.get({system, key}, [&] { return std::make_shared<Snapshot>(std::move(snapshot)); });
  }

private:
  using SharedSystem = std::shared_ptr<const RecordedSystem>;

  // Formatting the library facts is slow, so it is done once for each distinct `system`.
  const SharedSystem& intern_system(const SharedSystem& system) {
    return m_interned_systems.get(system, [&] {
      const std::string key =
          compute_equivalence_key(collect_snapshot_facts({.recorded_system = system}), /*with_job_variables=*/false);
      return m_systems_by_key.get(key, [&] { return system; });
    });
  }

  bool m_with_job_variables;
  RecordedSystemCache m_system_cache;
  MemoizedMap<SharedSystem, SharedSystem> m_interned_systems;
  MemoizedMap<std::string, SharedSystem> m_systems_by_key;
  MemoizedMap<std::pair<SharedSystem, std::string>, SharedSnapshot> m_snapshots_by_key;
};

} // namespace

Snapshot read_snapshot(const FileSystem& files, const std::string& path) {
  try {
    RecordedSystemCache system_cache;
    return parse_remote_snapshot(read_snapshot_text(files, path), system_cache);
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", path, error.what());
  }
}

Fleet read_fleet(const FileSystem& files, const std::string& path, bool with_job_variables) {
  if (!files.is_directory(path)) {
    return {.groups = {{std::make_shared<Snapshot>(read_snapshot(files, path)), {derive_machine_name(path)}}}};
  }
  std::vector<std::string> paths;
  for (const DirectoryEntry& entry : files.list_or_empty(path)) {
    if (to_lowercase(entry.name).ends_with(".json") && !entry.name.starts_with('.')) {
      paths.push_back(join_path(path, entry.name));
    }
  }

  SnapshotInterner interner(with_job_variables);
  std::vector<SharedSnapshot> snapshots(paths.size());
  std::vector<std::string> errors(paths.size());
  run_in_parallel(paths.size(), [&](size_t i) {
    try {
      snapshots[i] = interner.parse_and_intern(read_snapshot_text(files, paths[i]));
    } catch (const Error& error) {
      errors[i] = error.what();
    }
  });

  Fleet fleet;
  std::map<const Snapshot*, size_t> group_indexes;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!snapshots[i]) {
      fleet.read_errors.emplace_back(paths[i], errors[i]);
      continue;
    }
    const auto [entry, is_new] = group_indexes.emplace(snapshots[i].get(), fleet.groups.size());
    if (is_new) {
      fleet.groups.push_back({snapshots[i]});
    }
    fleet.groups[entry->second].machine_names.push_back(derive_machine_name(paths[i]));
  }
  if (paths.empty()) {
    throw Error("{} contains no snapshots (*.json)", path);
  }
  if (fleet.groups.empty()) {
    throw Error("cannot read {}: {}", fleet.read_errors[0].first, fleet.read_errors[0].second);
  }
  std::ranges::stable_sort(fleet.groups, std::greater(),
                           [](const MachineGroup& group) { return group.machine_names.size(); });
  return fleet;
}

} // namespace cuvet
