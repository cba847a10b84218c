#pragma once

#include "facts/loader/library_search.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// Simulates glibc's ld.so for one process.
class Loader {
public:
  /// Loads `path` and its dependencies. A library is loaded as if by an executable with no dependencies or search
  /// paths. If `placeholder` is set, it replaces the file, and `path` is only a display name.
  Loader(BinaryCache& binary_cache, SystemLoaderCache& system_loaders, const LoadContext& context,
         const std::string& path, const Binary* placeholder = nullptr);

  const LinkMap& get_link_map() const { return m_link_map; }
  bool is_glibc() const { return m_system.get_glibc_config().is_recognized || !m_link_map.platform.is_elf(); }

  /// Loads the first of `names` that will load, as successive dlopen calls from the object `requester_index` would.
  void simulate_dlopen(const std::vector<std::string>& names, size_t requester_index, DependencyKind dependency_kind);
  /// Completes the map with the files that each library shadows, and the search steps for each missing library.
  LinkMap finalize() &&;

private:
  LibrarySearch make_search() const { return {m_binary_cache, m_system, m_context, m_link_map}; }
  const Binary& get_candidate_binary(const LibraryCandidate& candidate) const;
  void collect_shadowed(LibraryLookup& lookup) const;
  LibraryLookup resolve_library(const std::string& name, size_t requester_index, DependencyKind dependency_kind) const;
  bool evaluate_candidate(const LibraryCandidate& candidate, LibraryLookup& lookup) const;
  bool can_assume_present(const LibraryLookup& lookup) const;
  bool is_already_resolved(const std::string& name) const;
  void record_lookup(LibraryLookup lookup);
  void load_interpreter();
  void load_preloads(std::string_view names, const std::string& source);
  void load_system_preloads();
  void load_python_preloads(const std::vector<std::string>& paths);
  void load_dependencies();

  BinaryCache& m_binary_cache;
  const LoadContext& m_context;
  LinkMap m_link_map;
  std::string m_interpreter;
  SystemLoader& m_system;
  size_t m_next_object_index = 0;
  bool m_is_startup_complete = false;
};

} // namespace cuvet
