#pragma once

// Rules propose fixes as values. Only fix_evaluator.cpp decides their Basis.

#include "analysis/build/build_scenario.hpp"

#include <functional>

namespace cuvet::project {

struct ArchRename {
  int old_number = 0;
  int new_number = 0;
};

/// What a fix changes in the input. A field with its default value changes nothing.
struct BuildOverride {
  // These apply to every command of the project.

  std::optional<Version> cuda_version;
  /// The toolkit of `cuda_version`, if it is installed.
  const ToolkitInstallation* installation = nullptr;
  /// The new driver of the violation's target.
  std::optional<Version> driver_branch;

  // These apply to the commands that have the violation.

  /// Replaces every architecture flag: SASS for each, and PTX for the last.
  std::vector<Arch> architectures;
  std::optional<ArchRename> arch_rename;
  bool compresses_for_speed = false;
  std::string host_compiler_path;
  std::string removed_include_directory;
};

struct BuildFixCandidate {
  std::string summary;
  /// For a POSIX shell; may be empty.
  std::string command;
  /// Each is evaluated separately, and each must resolve the violation; a range of versions has one for each end.
  /// Empty if the effect of the fix cannot be modelled.
  std::vector<BuildOverride> overrides;
};

using BuildFixCandidates = std::vector<BuildFixCandidate>;

/// "12.4", "12.4 to 12.9" or "12.4 or newer".
std::string format_toolkit_range(Version oldest, Version newest);
/// Proposes the toolkits that satisfy `is_acceptable`, and support the command's architectures and the targets'
/// drivers. Prefers the newest that is installed. Empty if there is none.
BuildFixCandidates suggest_toolkit_switch(const BuildScenario& scenario,
                                          const std::function<bool(Version)>& is_acceptable);
/// Proposes the architectures of the targets, in the syntax of the command's build system; without usable targets,
/// the `cuvet flags` command that prints them.
BuildFixCandidate suggest_architectures(const BuildScenario& scenario);
/// Proposes `compiler`, with the setting that selects it in the command's build system.
BuildFixCandidate suggest_host_compiler(const BuildScenario& scenario, const HostCompiler& compiler);

} // namespace cuvet::project
