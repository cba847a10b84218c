#pragma once

// Reports what the tracer could not observe, and uses static analysis for it where possible.

#include "analysis/check/analysis_context.hpp"
#include "analysis/live/trace.hpp"
#include "cuvet/run.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// A finding for `command` if it did not load the tracer, and for each child that did not and may use CUDA.
std::vector<Finding> find_untraced_programs(AnalysisContext& context, const Trace& trace, const std::string& command,
                                            const Environment& environment);

/// A finding for each process that called cuInit and is still running, and one if the log is incomplete.
std::vector<Finding> find_untraced_intervals(const Trace& trace);

/// For a run with no failed call. Applies the rules of `check` to a program that crashed or did not start, a library
/// that failed to load some of its kernels, and a static runtime before CUDA 12.0, whose module loads are not traced.
std::optional<Finding> predict_untraced_failure(AnalysisContext& context, const Trace& trace, const RunReport& report,
                                                const Environment& environment);

std::vector<std::string> list_tracer_limitations();

} // namespace cuvet
