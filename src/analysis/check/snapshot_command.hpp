#pragma once

#include "analysis/check/targets.hpp"
#include "cuvet/doctor.hpp"

namespace cuvet {

/// Implements cuvet::snapshot. Throws Error on a bad request.
TakenSnapshot run_snapshot(const SnapshotRequest& request);
Snapshot take_shareable_snapshot(AnalysisContext& context, const MachineRequest& request, bool keep_identifying_data);

} // namespace cuvet
