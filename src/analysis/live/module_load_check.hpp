#pragma once

#include "analysis/check/analysis_context.hpp"

#include <chrono>

namespace cuvet {

/// Loads the modules of each file in `report` with the real driver, and updates the verdicts and findings.
/// `timeout` applies to each child process.
void verify_with_driver(AnalysisContext& context, const Environment& environment, std::chrono::milliseconds timeout,
                        Report& report);

} // namespace cuvet
