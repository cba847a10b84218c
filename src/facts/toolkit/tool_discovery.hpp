#pragma once

// Finds programs and installed toolkits.

#include "facts/toolkit/installation.hpp"
#include "util/fs/file_system.hpp"
#include "util/os/process.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The value of PATH, or a default if it is unset.
std::string get_program_search_path(const Environment& environment);
/// The path of `program`, or empty if it is not found. Skips ccache's directories of compiler symlinks.
std::string find_program(const FileSystem& files, std::string_view search_path, std::string_view program);
/// The root of the toolkit of the first nvcc on `search_path`, or empty if there is no nvcc.
std::string find_active_toolkit_root(const FileSystem& files, std::string_view search_path);

/// Finds the toolkits in the standard directories, in conda's environments, in and directly under each of
/// `extra_directories`, and those that PATH, CUDA_HOME and LD_LIBRARY_PATH refer to. Does not read their details.
std::vector<ToolkitInstallation> discover_toolkits(const FileSystem& files, const Environment& environment,
                                                   const std::vector<std::string>& extra_directories = {});
/// The result of discover_toolkits, with details, sorted from oldest to newest.
std::vector<ToolkitInstallation> read_toolkit_installations(const FileSystem& files, const Environment& environment,
                                                            const std::vector<std::string>& extra_directories = {});

} // namespace cuvet
