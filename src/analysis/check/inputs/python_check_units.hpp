#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/check/inputs/input.hpp"

namespace cuvet {

/// The units of an environment or a package. Those of one distribution are adjacent.
std::vector<CheckUnit> select_python_check_units(AnalysisContext& context, const Input& input,
                                                 const TargetConfig& target_config);

} // namespace cuvet
