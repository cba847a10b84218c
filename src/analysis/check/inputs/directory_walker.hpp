#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/check/inputs/dependency_summary.hpp"
#include "analysis/check/inputs/input.hpp"

namespace cuvet {

/// Adds to `input` the files under `root_directories` that can contain CUDA code, and the nested inputs there.
void walk_input_directories(AnalysisContext& context, const std::vector<std::string>& root_directories, Input& input);

/// For a release directory or package: reports as unreadable each dangling symlink that has the name of a library or
/// package, or that could be a program and is beside a file that uses CUDA.
void require_symlink_targets(const Input& input, const std::vector<DependencySummary>& summaries);

} // namespace cuvet
