#pragma once

#include "analysis/build/build_machine.hpp"

namespace cuvet::project {

/// The toolkit that the build system selects for `command`, or the one of `requested_version` if that is set.
ToolkitSelection select_command_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                        std::optional<Version> requested_version);
/// The toolkit for a host compiler's `command` in a project with no CUDA sources, such as one that uses the driver
/// API. Its version is unset if `command` uses no CUDA headers or libraries.
ToolkitSelection select_host_command_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                             std::optional<Version> requested_version);

} // namespace cuvet::project
