#pragma once

#include "facts/loader/library_search.hpp"
#include "facts/loader/link_map.hpp"
#include "facts/loader/unresolved_symbols.hpp"
#include "facts/package/python_environment.hpp"

#include <map>
#include <string>
#include <vector>

namespace cuvet {

struct InstalledLibrary {
  std::string path;
  const Distribution* owner = nullptr;
};

/// The Python packages that own the files of a process.
struct PythonPackageUsage {
  const PythonEnvironment* environment = nullptr;
  /// The package that owns the evaluated file, or null.
  const Distribution* distribution = nullptr;
  /// The name used in messages: the package if the file is required by it, else the file's path.
  std::string display_name;
  /// Parallel to `LinkMap::objects`; null for an object that no package installed.
  std::vector<const Distribution*> object_owners;
  std::vector<FileId> object_file_ids;
  /// Maps the name of each requested CUDA library to the copy in a package, whether or not that copy is loaded.
  std::map<std::string, InstalledLibrary> installed_libraries;
  /// Computed only if a symbol is unresolved.
  bool has_torch_cxx11_abi = false;
};

/// A file and all the libraries that are loaded with it. Independent of the GPU.
struct Process {
  LinkMap link_map;
  bool has_glibc_loader = true;
  bool uses_cuda = false;
  /// False for a file that only compiles device code, such as NVRTC.
  bool needs_driver = false;
  std::vector<UnresolvedSymbols> unresolved_symbols;
  /// Maps the name of each missing library to the directories outside the search path that contain it.
  std::map<std::string, std::vector<std::string>> off_path_directories;
  std::optional<PythonPackageUsage> python;
  /// The process represents the metadata of a package, an environment or a container image.
  bool is_metadata_only = false;

  const std::string& get_path() const { return link_map.objects[0].path; }
  /// Whether the process represents any CUDA program, which is how the host itself is evaluated.
  bool is_generic_program() const { return link_map.objects[0].is_metadata_only && !is_metadata_only; }
  const Binary& get_binary() const { return *link_map.objects[0].binary; }
  /// The package that installed the loaded object at `path`, or null.
  const Distribution* find_owner(std::string_view path) const;
};

enum class ResolutionDepth : uint8_t {
  /// Resolves only which files are loaded.
  dependencies_only,
  /// Also resolves symbols, and records the shadowed files and search steps of each lookup.
  full,
};

Process resolve_process(BinaryCache& binaries, SystemLoaderCache& system_loaders, const LoadContext& context,
                        const std::string& path, ResolutionDepth depth);

Process make_metadata_process(const std::string& name);

/// The path of a process that uses only the driver. A NUL byte cannot collide with a real path.
constexpr std::string_view k_generic_program_path = {"\0", 1};

/// The directories outside the search path that contain the missing library of `lookup`.
std::vector<std::string> find_directories_with_library(BinaryCache& binaries, const LoadContext& context,
                                                       const LinkMap& link_map, const LibraryLookup& lookup);

} // namespace cuvet
