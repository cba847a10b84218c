#pragma once

#include "analysis/build/build_machine.hpp"
#include "analysis/build/search_path_resolver.hpp"

#include <map>

namespace cuvet::project {

/// Reads the facts of each BuildScenario from the build machine.
class BuildScenarioResolver {
public:
  explicit BuildScenarioResolver(const BuildMachine& machine)
      : m_machine(machine), m_search_paths(machine.get_files()) {}

  /// One scenario for each command of `project` that uses CUDA.
  std::vector<BuildScenario> resolve_project(const Project& project, std::optional<Version> requested_version);
  /// The result refers to `command` and `facts`. Its `target_coverage` is not set.
  BuildScenario resolve_command(const CompileCommand& command, const MachineFacts& facts, ToolkitSelection toolkit);

private:
  void resolve_host_compiler(BuildScenario& scenario) const;
  void detect_host_incompatibilities(BuildScenario& scenario);

  const BuildMachine& m_machine;
  SearchPathResolver m_search_paths;
  std::map<std::pair<const ToolkitInstallation*, const HostIncompatibility*>, bool> m_unpatched_cache;
};

} // namespace cuvet::project
