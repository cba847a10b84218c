#pragma once

#include "analysis/build/build_machine.hpp"
#include "cuvet/build.hpp"

namespace cuvet::project {

/// Runs every rule on every command of `project`. A violation that several commands share is reported once.
BuildReport check_build(const Project& project, BuildMachine& machine, std::optional<Version> requested_version);

} // namespace cuvet::project
