#pragma once

#include "analysis/check/rules/rule.hpp"
#include "analysis/check/scenario/check_unit.hpp"
#include "analysis/check/scenario/scenario.hpp"
#include "facts/binary/binary_cache.hpp"
#include "util/memoize.hpp"
#include "util/progress.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The nesting depth of a context in archives, images and environments, and the state shared with outer contexts.
struct MountContext {
  std::shared_ptr<ProgressTracker> progress;
  /// Null outside any archive.
  std::shared_ptr<ExtractionQuota> extraction_quota;
  /// The path of the innermost archive.
  std::string archive_path;
  bool is_in_image = false;
  int depth = 0;
  int archive_depth = 0;
  /// Precedes LD_LIBRARY_PATH, as the directory into which a PyInstaller program extracts itself does.
  std::string library_directory;
};

/// The outcome of the rules for one unit on one GPU.
struct Evaluation {
  Result result;
  RuleViolations violations;
  /// The name of the unit in messages.
  std::string unit_name;
};

/// One file system, and the caches of what has been parsed and resolved in it. Thread-safe.
class AnalysisContext {
public:
  explicit AnalysisContext(const std::optional<std::string>& root, const ProgressObserver& on_progress = {});
  AnalysisContext(std::shared_ptr<const FileSystem> files, MountContext mount_context);

  const FileSystem& get_file_system() const { return *m_file_system; }
  BinaryCache& get_binary_cache() { return m_binary_cache; }
  SystemLoaderCache& get_system_loaders() { return m_system_loaders; }

  const std::shared_ptr<const FileSystem>& get_shared_file_system() const { return m_file_system; }
  const MountContext& get_mount_context() const { return m_mount_context; }

  /// Cached, unlike FileSystem::is_directory.
  bool is_directory(const std::string& path) {
    return m_binary_cache.get_status(path).value_or(FileStatus()).type == FileType::directory;
  }

  Process resolve_dependencies(const CheckUnit& unit, const TargetConfig& target_config);
  const Process& get_process(const CheckUnit& unit, const TargetConfig& target_config);
  /// One for each distinct GPU, or a single one if `unit` does not use the driver.
  std::vector<Evaluation> evaluate(const CheckUnit& unit, const TargetConfig& target_config);

private:
  Process load_process(const CheckUnit& unit, const TargetConfig& target_config, ResolutionDepth depth);

  MountContext m_mount_context;
  std::shared_ptr<const FileSystem> m_file_system;
  BinaryCache m_binary_cache;
  SystemLoaderCache m_system_loaders;
  MemoizedMap<std::tuple<std::string, const LibraryIndex*, const PythonPackages*, bool, bool, const RecordedSystem*,
                         Environment>,
              Process>
      m_process_cache;
};

} // namespace cuvet
