#pragma once

#include "analysis/live/event_classifier.hpp"
#include "analysis/live/failure_cause.hpp"

#include <vector>

namespace cuvet {

/// Collects the files and the process state that the rules need to explain `event`.
FailureContext make_failure_context(const Trace& trace, const TraceEvent& event, FailureStage stage);

/// Adds the failed calls to `report`, and a finding with the cause of each process's first failure.
void report_traced_failures(AnalysisContext& context, const Trace& trace, const std::vector<TracedFailure>& failures,
                            RunReport& report);

} // namespace cuvet
