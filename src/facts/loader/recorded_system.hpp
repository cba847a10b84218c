#pragma once

#include "facts/loader/link_map.hpp"

#include <string>
#include <vector>

namespace cuvet {

struct RecordedFile {
  LibraryCandidate candidate;
  /// Identifying fields only: no device code, no dependencies, and only the newest symbol version of each series.
  Binary binary;
};

/// The files that a machine's ld.so finds for one name, for a program with no RPATH or RUNPATH.
struct RecordedLibrary {
  std::string name;
  int bitness = 64;
  /// In search order. Empty if the library is missing on that machine.
  std::vector<RecordedFile> files;
  std::vector<std::string> search_steps;
  /// Directories outside the search path that contain it.
  std::vector<std::string> unsearched_directories;

  /// The file at which the search ends, or null.
  const RecordedFile* find_selected_file() const;
};

/// The libraries in a snapshot of a machine. Whether an unlisted library exists there is unknown.
struct RecordedSystem {
  BinaryPlatform platform;
  /// The entries of LD_LIBRARY_PATH that the files were found with.
  std::vector<std::string> library_path;
  std::vector<RecordedLibrary> libraries;

  const RecordedLibrary* find_recorded_library(std::string_view name, BinaryPlatform process_platform) const;
};

} // namespace cuvet
