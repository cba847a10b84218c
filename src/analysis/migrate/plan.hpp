#pragma once

#include "analysis/migrate/file_patch.hpp"
#include "analysis/migrate/findings.hpp"
#include "analysis/migrate/source/code_base.hpp"
#include "util/os/process.hpp"

namespace cuvet::migration {

/// The patches of a migration, and the findings that have no automatic fix.
struct MigrationPlan {
  /// Support headers come first, so that no file is written before a header that it includes.
  std::vector<FilePatch> patches;
  std::vector<Finding> findings;
};

/// Applies every rule to every source file.
MigrationPlan plan_source_patches(const FileSystem& files, const CodeBase& code);

/// Writes all `patches` or none. Returns the backup path of each, which is empty if git has the original content.
std::vector<std::string> write_patches(const FileSystem& files, const std::vector<FilePatch>& patches,
                                       const Environment& environment);

} // namespace cuvet::migration
