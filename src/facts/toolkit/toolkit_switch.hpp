#pragma once

// Switches the toolkit of a shell. The previous value of each variable is saved in CUVET_BEFORE_<NAME>, so undoing a
// switch needs no state outside the environment.

#include "cuvet/toolkit.hpp"
#include "facts/toolkit/installation.hpp"
#include "util/os/process.hpp"

namespace cuvet {

/// The values of CUDA_HOME and similar variables that select `toolkit`.
Environment make_toolkit_variables(const ToolkitInstallation& toolkit);

/// Undoes every switch in `environment`, but keeps the path list entries that the user added afterwards.
Environment restore_original_environment(const FileSystem& files, Environment environment);
Environment apply_toolkit_switch(const FileSystem& files, const Environment& environment,
                                 const ToolkitInstallation& toolkit, bool with_library_path);
/// The entries of the colon-separated `path_list` that are inside a toolkit other than `toolkit`.
std::vector<std::string> find_other_toolkit_entries(const FileSystem& files, std::string_view path_list,
                                                    const ToolkitInstallation& toolkit);

/// One in Tcl for Environment Modules, and one in Lua for Lmod.
std::vector<Modulefile> generate_modulefiles(const ToolkitInstallation& toolkit, const std::string& name,
                                             bool with_library_path);

} // namespace cuvet
