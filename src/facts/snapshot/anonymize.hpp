#pragma once

#include "facts/snapshot/snapshot.hpp"
#include "util/fs/file_system.hpp"

namespace cuvet {

/// Empty if no file states the hostname.
std::string read_hostname(const FileSystem& files);
/// Replaces GPU UUIDs, and the path components that are not known to be impersonal, with placeholders. No verdict
/// changes.
void anonymize_snapshot(Snapshot& snapshot, const FileSystem& files, const Environment& environment);
/// Redacts the paths of any snapshot, so that it can be compared with an anonymized one.
Snapshot redact_for_comparison(Snapshot snapshot);

} // namespace cuvet
