#pragma once

#include "facts/loader/system_loader.hpp"
#include "facts/snapshot/snapshot.hpp"

namespace cuvet {

enum class SnapshotLibraryScope : uint8_t {
  drivers_only,
  /// Also glibc, libstdc++ and every CUDA library on the loader's path.
  all,
};

Snapshot capture_snapshot(BinaryCache& binary_cache, SystemLoaderCache& system_loaders, Host host,
                          const Environment& environment, SnapshotLibraryScope libraries);

/// Keeps only what identifies a library.
RecordedFile make_recorded_file(const LibraryCandidate& candidate, const Binary& binary);

} // namespace cuvet
