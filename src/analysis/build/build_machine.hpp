#pragma once

#include "analysis/build/build_scenario.hpp"
#include "analysis/check/targets.hpp"
#include "util/memoize.hpp"

namespace cuvet::project {

/// Reads the machine that runs the build, and the GPUs that it builds for. Toolkits, compilers and torch are read on
/// first use and cached.
class BuildMachine {
public:
  /// Throws Error.
  explicit BuildMachine(const MachineRequest& request);

  const FileSystem& get_files() const { return m_context.get_file_system(); }
  /// The environment of the build machine, not of a target.
  const Environment& get_environment() const { return m_environment; }
  const MachineFacts& get_facts() const { return m_facts; }
  /// One finding for each snapshot that could not be read.
  const std::vector<Finding>& get_snapshot_errors() const { return m_snapshot_errors; }

  /// Adds the installed toolkits and compilers to the facts. Returns false if they were already added.
  bool load_installed_tools();

  /// Null if `directory` has no toolkit of a known version.
  const ToolkitInstallation* find_toolkit_in(const std::string& directory) const;
  /// The toolkit of the first nvcc on `search_path`, or null.
  const ToolkitInstallation* find_active_toolkit(const std::string& search_path) const;
  const std::vector<ToolkitInstallation>& get_toolkits() const;
  const std::vector<HostCompiler>& get_compilers() const;
  const std::optional<HostCompiler>& find_compiler_at(const std::string& path) const;
  /// The torch of the active Python.
  const std::optional<TorchInstallation>& find_torch() const;

private:
  std::vector<TargetGpu> read_target_gpus(const MachineRequest& request);

  AnalysisContext m_context;
  Environment m_environment;
  MachineFacts m_facts;
  bool m_are_tools_loaded = false;
  std::vector<Finding> m_snapshot_errors;
  mutable MemoizedMap<std::string, std::optional<ToolkitInstallation>> m_toolkits_by_directory;
  mutable MemoizedMap<std::string, const ToolkitInstallation*> m_active_toolkits_by_search_path;
  mutable MemoizedMap<std::string, std::optional<HostCompiler>> m_compilers_by_path;
  mutable Lazy<std::vector<ToolkitInstallation>> m_toolkits;
  mutable Lazy<std::vector<HostCompiler>> m_compilers;
  mutable Lazy<std::optional<TorchInstallation>> m_torch;
};

} // namespace cuvet::project
