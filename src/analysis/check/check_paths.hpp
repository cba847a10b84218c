#pragma once

#include "analysis/check/targets.hpp"

namespace cuvet {

/// A result for each path on each target, and the findings with their verified fixes.
Report check_paths(AnalysisContext& context, const std::vector<std::string>& paths, const TargetSet& targets);

} // namespace cuvet
