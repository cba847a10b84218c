#pragma once

#include "analysis/check/targets.hpp"

#include <functional>

namespace cuvet {

/// Receives the results of one group of units on one target: one for each file, or for each installed distribution.
using UnitResultsHandler = std::function<void(size_t group_index, size_t target_index, std::vector<Result> results)>;

/// Evaluates each unit on each target. Returns the findings, errors first, with their fixes verified against all units.
std::vector<Finding> evaluate_units(AnalysisContext& context, const std::vector<std::vector<CheckUnit>>& unit_groups,
                                    const std::vector<Target>& targets, const UnitResultsHandler& handle_results);

} // namespace cuvet
