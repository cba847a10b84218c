#include "analysis/check/snapshot_command.hpp"

#include "facts/snapshot/anonymize.hpp"
#include "util/error.hpp"

namespace cuvet {

Snapshot take_shareable_snapshot(AnalysisContext& context, const MachineRequest& request, bool keep_identifying_data) {
  if (!request.targets.empty()) {
    throw Error("a snapshot is taken of this machine or of a root, not of a target");
  }
  Snapshot snapshot = capture_request_snapshot(context, request, SnapshotLibraryScope::all);
  snapshot.has_identifying_data = keep_identifying_data;
  if (!keep_identifying_data) {
    anonymize_snapshot(snapshot, context.get_file_system(), make_request_environment(request));
  }
  return snapshot;
}

TakenSnapshot run_snapshot(const SnapshotRequest& request) {
  AnalysisContext context(request.on.root);
  return TakenSnapshot{serialize_snapshot(take_shareable_snapshot(context, request.on, request.identifying)),
                       read_hostname(context.get_file_system())};
}

} // namespace cuvet
