#pragma once

#include "analysis/check/rules/rule.hpp"

namespace cuvet {

using FixCandidates = std::vector<FixCandidate>;

/// Sets the variable `name` to `entries` joined by colons, or unsets it if `entries` is empty.
FixCandidate propose_set_variable(std::string summary, const std::string& name,
                                  const std::vector<std::string>& entries);
FixCandidate propose_unset_variable(const std::string& name);
/// Fixes that stop ld.so from resolving `lookup` to the file that it selects now.
FixCandidates propose_search_path_removals(const Scenario& scenario, const LibraryLookup& lookup);
/// Appends `directory` to LD_LIBRARY_PATH, or to PATH for a Windows program.
FixCandidate propose_search_directory(const Scenario& scenario, const std::string& directory);
/// One fix for each directory outside the search path that contains the library of `lookup`.
FixCandidates propose_search_path_additions(const Scenario& scenario, const LibraryLookup& lookup);

/// The command that installs `component` with the installer of the host's driver; empty if none is known.
std::string find_system_install_command(const Scenario& scenario, std::string_view component,
                                        std::optional<Version> branch = std::nullopt);
/// Installs driver `branch`; returns no fix if `branch` is nullopt. An empty `qualifier` requests exactly that branch.
FixCandidates propose_driver_install(const Scenario& scenario, std::optional<Version> branch,
                                     std::string_view qualifier = " or newer");
/// Installs the oldest driver that supports all the runtimes and device code of `scenario`.
FixCandidates propose_driver_upgrade(const Scenario& scenario);
/// Installs the libcuda that matches the loaded kernel module.
FixCandidate propose_libcuda_install(const Scenario& scenario, std::string summary);

/// For WSL, where only the Windows driver may be installed.
FixCandidate propose_linux_driver_removal(const Scenario& scenario);

/// Rebuilds `object` with SASS for the GPU of `scenario`.
FixCandidates propose_rebuild_for_gpu(const Scenario& scenario, const LoadedObject& object);
/// Rebuilds `path` with the newest toolkit that the driver fully supports.
FixCandidates propose_rebuild_for_driver(const Scenario& scenario, const std::string& path);

} // namespace cuvet
