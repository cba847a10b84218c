#pragma once

#include "facts/binary/binary_info.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The step of the library search that finds a file.
enum class SearchPathKind : uint8_t {
  explicit_path,
  rpath,
  library_path,
  runpath,
  ld_cache,
  default_directory,
  sibling_library,
  /// A directory in the Windows PATH.
  dll_path,
  /// The container toolkit mounts it from the host.
  injected
};

struct LibraryCandidate {
  std::string path;
  SearchPathKind path_kind = SearchPathKind::explicit_path;
  /// The entry of LD_LIBRARY_PATH as written, or the file that has the RPATH or RUNPATH or lists the directory.
  std::string source;
  /// Set if the file is known only from a snapshot.
  const Binary* recorded_binary = nullptr;

  /// "LD_LIBRARY_PATH", "the RUNPATH of ./solver".
  std::string describe_source() const;
};

/// Why a library is searched for.
enum class DependencyKind : uint8_t {
  interpreter,
  preloaded,
  linked,
  /// Always loaded with dlopen, as libcuda is by the runtime.
  dlopen,
  /// Named in a file that calls dlopen.
  probable_dlopen,
  /// Opened by libcuda when there is PTX to JIT-compile.
  ptx_compiler,
  /// Resolved only to report its path.
  lookup_only,
};

enum class LookupOutcome : uint8_t {
  found,
  missing,
  /// The search ends at a file that cannot be loaded.
  unloadable,
  /// The search ends at a corrupt library, on which ld.so may crash.
  corrupt,
  /// Assumed to exist on a target whose files are not available.
  assumed,
};

struct SkippedCandidate {
  LibraryCandidate candidate;
  BinaryPlatform platform;
};

/// One search for one name.
struct LibraryLookup {
  std::string name;
  DependencyKind dependency_kind = DependencyKind::linked;
  /// The first object that requires it.
  size_t requester_index = 0;
  /// Other names that were tried and not loaded.
  std::vector<std::string> alternative_names;

  LookupOutcome outcome = LookupOutcome::missing;
  LibraryCandidate candidate;
  size_t object_index = 0;
  /// The outcome is `assumed` because the package declares the library as a dependency.
  bool is_declared_dependency = false;
  /// Set if the outcome is `unloadable` or `corrupt`.
  std::string load_error;

  /// Files of this name for another platform.
  std::vector<SkippedCandidate> skipped;
  /// Different files that the search would have reached later.
  std::vector<LibraryCandidate> shadowed;
  /// For a missing library, a description of each search step.
  std::vector<std::string> search_steps;

  bool has_failed() const { return outcome != LookupOutcome::found && outcome != LookupOutcome::assumed; }
};

struct LoadedObject {
  std::string path;
  const Binary* binary = nullptr;
  /// The object that caused it to be loaded; itself for the first.
  size_t parent_index = 0;
  /// The expansion of $ORIGIN.
  std::string origin;
  /// Loaded by dlopen, or as a dependency of an object that was.
  bool is_dlopened = false;
  /// Only `binary` is known: there is no file at `path`.
  bool is_metadata_only = false;
  /// Python loaded it before the checked file, whose search paths therefore do not apply to it.
  bool is_loaded_by_python = false;
};

/// The objects of a process, in load order. The first is the checked file.
struct LinkMap {
  BinaryPlatform platform;
  std::vector<LoadedObject> objects;
  std::vector<LibraryLookup> lookups;
  /// The program is set-user-ID or set-group-ID, and is assumed to be run by a user whose IDs that changes.
  bool is_secure_execution = false;

  /// The object that the DT_NEEDED entry `name` resolves to, or null.
  const LoadedObject* find_object(std::string_view name) const;
  /// The lookup that loaded the object; null for the first object.
  const LibraryLookup* find_lookup(size_t object_index) const;
};

} // namespace cuvet
