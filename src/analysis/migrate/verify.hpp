#pragma once

#include "analysis/migrate/plan.hpp"
#include "cuvet/migrate.hpp"
#include "facts/toolkit/installation.hpp"
#include "util/os/process.hpp"

namespace cuvet::migration {

/// Compiles a patched copy of each CUDA translation unit and each changed one, and appends to `findings` for each
/// failure. The line numbers of those findings refer to the patched files.
Verification verify_patches(const FileSystem& files, const CodeBase& code_base, const std::vector<FilePatch>& patches,
                            const ToolkitInstallation& toolkit, const Environment& environment,
                            std::vector<Finding>& findings);

} // namespace cuvet::migration
