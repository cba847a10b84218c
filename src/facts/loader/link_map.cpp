#include "facts/loader/link_map.hpp"

#include "facts/loader/recorded_system.hpp"
#include "util/algorithms.hpp"

namespace cuvet {

std::string LibraryCandidate::describe_source() const {
  switch (path_kind) {
  case SearchPathKind::rpath: return "the RPATH of " + source;
  case SearchPathKind::library_path: return "LD_LIBRARY_PATH";
  case SearchPathKind::runpath: return "the RUNPATH of " + source;
  case SearchPathKind::ld_cache: return source.empty() ? "ld.so.cache" : "ld.so.cache, through " + source;
  case SearchPathKind::default_directory: return "the default directories";
  case SearchPathKind::sibling_library: return "the directory being checked";
  case SearchPathKind::dll_path: return "PATH";
  case SearchPathKind::injected: return "the container toolkit";
  case SearchPathKind::explicit_path: break;
  }
  return source.empty() ? "its path" : source;
}

const RecordedFile* RecordedLibrary::find_selected_file() const {
  return find_first(files, [&](const RecordedFile& file) {
    return file.binary.platform.bitness == bitness || file.binary.platform.bitness == 0;
  });
}

const RecordedLibrary* RecordedSystem::find_recorded_library(std::string_view name,
                                                             BinaryPlatform process_platform) const {
  return find_first(libraries, [&](const RecordedLibrary& entry) {
    return entry.name == name && (process_platform == platform ? entry.bitness == platform.bitness
                                                               : entry.bitness == 32 && process_platform.bitness == 32);
  });
}

const LoadedObject* LinkMap::find_object(std::string_view name) const {
  const LibraryLookup* lookup = find_first(lookups, [&](const LibraryLookup& candidate) {
    return candidate.outcome == LookupOutcome::found && candidate.name == name;
  });
  if (lookup != nullptr) {
    return &objects[lookup->object_index];
  }
  return find_first(objects, [&](const LoadedObject& object) { return object.binary->linkage.soname == name; });
}

const LibraryLookup* LinkMap::find_lookup(size_t object_index) const {
  return find_first(lookups, [&](const LibraryLookup& lookup) {
    return lookup.outcome == LookupOutcome::found && lookup.object_index == object_index;
  });
}

} // namespace cuvet
