#pragma once

#include "facts/loader/link_map.hpp"
#include "facts/loader/recorded_system.hpp"
#include "facts/loader/system_loader.hpp"
#include "util/os/process.hpp"

#include <functional>
#include <map>
#include <string>

namespace cuvet {

/// Paths by file name.
using LibraryIndex = std::multimap<std::string, std::string>;

/// What a Python process does for an extension, in addition to ld.so.
struct PythonHost {
  /// The libraries that it loads first, in order.
  std::vector<std::string> preload_paths;
  /// Libraries that the extension loads with dlopen, although its file does not contain their names.
  std::vector<std::string> dlopen_names;
  /// The path suffix of the library that calls dlopen for the extension, if any.
  std::string_view dlopen_caller_suffix;
  /// The RPATH of the Python interpreter.
  std::string rpath;
  /// False in a wheel, whose absolute search paths are those of the machine that built it.
  bool is_installed = true;
  /// Whether a library is a declared dependency, which will be installed with the package.
  std::function<bool(const std::string&)> is_declared_dependency;
  /// The space-separated prefixes of the symbols that only the named library defines.
  std::function<std::string_view(const std::string&)> get_symbol_prefixes;
};

/// What the container toolkit changes in an image when a container starts.
struct ContainerInjection {
  /// The mount directory of the host's driver libraries; empty if they are not mounted.
  std::string driver_directory;
  /// The directories that ldconfig then adds to ld.so.cache, in order, each with the file that lists it.
  std::vector<LibraryCandidate> cache_directories;
};

/// The LibraryCandidate::source of a directory that the container toolkit's hook adds.
constexpr std::string_view k_compat_hook_source = "the container toolkit's forward-compatibility hook";

/// The environment in which a file is loaded.
struct LoadContext {
  Environment environment;
  /// False for another machine: the local ld.so.cache, default directories and ELF interpreter then do not apply.
  bool is_local_system = true;
  /// The snapshot of that machine, if any.
  const RecordedSystem* recorded_system = nullptr;
  /// When a directory is checked: its other libraries, which the application may have loaded first.
  const LibraryIndex* sibling_libraries = nullptr;
  std::optional<PythonHost> python = {};
  std::optional<ContainerInjection> injection = {};
};

/// Whether `text` contains $ORIGIN, $LIB or $PLATFORM.
bool has_dynamic_string_token(std::string_view text);

/// The order in which glibc's ld.so searches for a library; see ld.so(8) and _dl_map_object in elf/dl-load.c.
class LibrarySearch {
public:
  /// Return true to stop.
  using Visitor = std::function<bool(const LibraryCandidate&)>;

  LibrarySearch(BinaryCache& binary_cache, SystemLoader& system, const LoadContext& context, const LinkMap& link_map)
      : m_binary_cache(binary_cache), m_system(system), m_context(context), m_link_map(link_map) {}

  /// Visits each existing file called `name`, in search order.
  void for_each_candidate(const std::string& name, size_t requester_index, const Visitor& visit) const;
  /// Describes each step of a failed search, and why any step does not apply.
  std::vector<std::string> describe_steps(const std::string& name, size_t requester_index) const;
  /// Null unless the target is a snapshot that records `name`.
  const RecordedLibrary* find_record(const std::string& name) const;

private:
  struct SearchDirectory {
    std::string path;
    SearchPathKind path_kind;
    std::string source;
  };

  std::string expand_tokens(std::string_view text, size_t object_index) const;
  bool is_origin_rejected(std::string_view text, size_t object_index) const;
  std::vector<std::string> describe_secure_execution(const std::string& name, size_t requester_index) const;
  std::vector<std::string> describe_searched_paths(const std::string& name, size_t requester_index) const;
  std::vector<SearchDirectory> collect_search_directories(size_t requester_index) const;
  void append_search_directories(std::string_view path_list, SearchPathKind path_kind, size_t object_index,
                                 std::vector<SearchDirectory>& directories) const;
  bool is_recorded_library_path(SearchPathKind path_kind, std::string_view entry) const;
  void describe_broken_paths(const std::string& name, const std::vector<std::string>& directories,
                             std::vector<std::string>& lines) const;
  std::string normalize_directory(const std::string& directory) const;
  bool visit_if_exists(const LibraryCandidate& candidate, const Visitor& visit) const;
  bool visit_directory(const SearchDirectory& directory, const std::string& name, const Visitor& visit) const;
  bool visit_recorded(const std::string& name, const std::function<bool(const LibraryCandidate&)>& predicate,
                      const Visitor& visit) const;
  bool visit_system_paths(const std::string& name, size_t requester_index, const Visitor& visit) const;
  bool visit_elf_paths(const std::string& name, size_t requester_index, const Visitor& visit) const;
  bool visit_windows_paths(const std::string& name, const Visitor& visit) const;
  void visit_sibling_libraries(const std::string& name, size_t requester_index, const Visitor& visit) const;
  bool is_injected(const std::string& name) const;

  BinaryCache& m_binary_cache;
  SystemLoader& m_system;
  const LoadContext& m_context;
  const LinkMap& m_link_map;
};

} // namespace cuvet
