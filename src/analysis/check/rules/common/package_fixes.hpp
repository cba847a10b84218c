#pragma once

// Fixes that are pip, uv or conda commands.

#include "analysis/check/rules/common/fix_candidates.hpp"

namespace cuvet {

/// The environment that the process is installed in; null outside one, and for a wheel or a conda package.
const PythonEnvironment* find_installed_environment(const Scenario& scenario);

/// Uses the installer (pip, uv or conda) of `reference_package`.
std::string format_package_install_command(const PythonEnvironment& environment, const Distribution& reference_package,
                                           const std::vector<std::string>& requirements, std::string_view options = "");
/// Uninstalls `removed_packages`, then reinstalls `kept_package` to restore the files that they shared. Empty if a
/// package name is not safe to pass as an argument.
std::string format_conflict_removal_command(const PythonEnvironment& environment, const Distribution& kept_package,
                                            const std::vector<const Distribution*>& removed_packages);

/// Installs a torch build that supports the target's driver and GPUs.
FixCandidates propose_torch_build(const Scenario& scenario, const Distribution& torch);
/// Installs a compatible build of the package that owns `path`. Returns nullopt if the package is not known to be
/// published in several builds, because the user may have built it.
std::optional<FixCandidates> propose_package_build(const Scenario& scenario, const std::string& path);
/// Installs the package that provides the missing library of `lookup`, if it can be determined.
FixCandidates propose_provider_install(const Scenario& scenario, const LibraryLookup& lookup);

} // namespace cuvet
