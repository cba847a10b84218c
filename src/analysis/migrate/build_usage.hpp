#pragma once

#include "analysis/migrate/build_file_rewriter.hpp"
#include "analysis/migrate/plan.hpp"

namespace cuvet::migration {

struct BuildUsage {
  /// Has an entry for every build file, and for any other file that a build reads.
  std::map<std::string, BuildFileUsage> usage_by_path;
  std::vector<IncludeDirectory> include_directories;
  /// Obsolete settings that cannot be rewritten, and parse errors.
  std::vector<Finding> findings;
};

/// Reads the build files as `cuvet build` does.
BuildUsage collect_build_usage(const FileSystem& files, const FileListing& listing, Version toolkit);
/// Rewrites the build files in `usage`. A file outside `listing` gets a finding instead of a patch.
MigrationPlan plan_build_patches(const FileSystem& files, const FileListing& listing, const BuildUsage& usage,
                                 const CodeBase& code);

} // namespace cuvet::migration
