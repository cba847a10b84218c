#include "analysis/check/scenario/process.hpp"

#include "facts/loader/dll_search.hpp"
#include "facts/loader/loader.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

bool contains_device_code(const Binary& binary) {
  return !binary.modules.empty() || !binary.unsupported_container.empty();
}

bool uses_driver_api(const Binary& binary) {
  return binary.contains_runtime || (binary.library != nullptr && binary.library->needs_driver());
}

// cuDNN appends its own version to the name of a sublibrary, and tries successively shorter forms.
std::vector<std::string> expand_sublibrary_names(const std::string& name, const Binary& opener) {
  if (parse_library_version(name) || !opener.library->appends_dlopen_version) {
    return {name};
  }
  std::vector<std::string> names;
  if (const auto version = opener.library_version) {
    names = {format("{}.{}", name, version->str()),
             format("{}.{}.{}", name, version->get_major(), version->get_minor())};
  }
  if (const auto version = parse_library_version(opener.linkage.soname)) {
    append_unique(names, format("{}.{}", name, version->str()));
    // auditwheel lengthens the soname, but does not change the names that are passed to dlopen.
    append_unique(names, format("{}.{}", name, version->get_major()));
  }
  names.push_back(name);
  return names;
}

// Sonames of one library are alternatives. The order in which they are tried is unknown, so sort the oldest first: it
// has the lowest driver requirement.
std::map<std::string_view, std::vector<std::string>> group_alternative_sonames(std::vector<std::string> names) {
  std::ranges::stable_sort(
      names, {}, [](const std::string& name) { return parse_library_version(name).value_or(Version(UINT16_MAX)); });
  std::map<std::string_view, std::vector<std::string>> groups;
  for (const std::string& name : names) {
    groups[find_library(name)->name_pattern].push_back(name);
  }
  return groups;
}

// System libraries (FFmpeg, hwloc, UCX) probe for CUDA and work without it.
bool is_optional_cuda_user(const LinkMap& link_map, size_t object_index) {
  const LibraryLookup* lookup = link_map.find_lookup(object_index);
  const Binary& binary = *link_map.objects[object_index].binary;
  return object_index != 0 && lookup != nullptr &&
         (lookup->candidate.path_kind == SearchPathKind::ld_cache ||
          lookup->candidate.path_kind == SearchPathKind::default_directory) &&
         !contains_device_code(binary) && !binary.contains_runtime;
}

void open_package_libraries(Loader& loader, const PythonHost& python) {
  const auto& objects = loader.get_link_map().objects;
  const auto* caller_object = find_first(objects, [&](const LoadedObject& object) {
    return matches_path_suffix(python.dlopen_caller_suffix, object.path);
  });
  const auto caller_index = static_cast<size_t>(caller_object != nullptr ? caller_object - objects.data() : 0);
  for (const std::string& name : python.dlopen_names) {
    loader.simulate_dlopen({name}, caller_index, DependencyKind::dlopen);
  }
}

// Wheels contain only versioned sonames, so a package with an unversioned name searches for a file with that prefix.
void append_installed_soname(const LoadContext& context, std::vector<std::string>& names) {
  if (context.python && context.sibling_libraries != nullptr && !parse_library_version(names.front())) {
    const std::string prefix = names.front() + ".";
    if (const auto entry = context.sibling_libraries->lower_bound(prefix);
        entry != context.sibling_libraries->end() && entry->first.starts_with(prefix)) {
      names.push_back(entry->first);
    }
  }
}

void open_dlopen_libraries(Loader& loader, const LoadContext& context) {
  // simulate_dlopen() appends objects, so iterate by index.
  for (size_t index = 0; index < loader.get_link_map().objects.size(); ++index) {
    const Binary& binary = *loader.get_link_map().objects[index].binary;
    if (binary.library != nullptr) {
      for (const std::string& name : binary.dlopen_names) {
        loader.simulate_dlopen(expand_sublibrary_names(name, binary), index, DependencyKind::dlopen);
      }
    } else if (!binary.dlopen_names.empty() && !is_optional_cuda_user(loader.get_link_map(), index)) {
      for (auto& [library, names] : group_alternative_sonames(binary.dlopen_names)) {
        append_installed_soname(context, names);
        loader.simulate_dlopen(names, index, DependencyKind::probable_dlopen);
      }
    }
  }
}

void classify_cuda_usage(const LinkMap& link_map, Process& process) {
  const auto record_library = [&](const LibraryInfo* library) {
    process.uses_cuda = process.uses_cuda || (library != nullptr && library->role != LibraryRole::driver_component);
    process.needs_driver = process.needs_driver || (library != nullptr && library->needs_driver());
  };
  for (const LoadedObject& object : link_map.objects) {
    record_library(object.binary->library);
    process.needs_driver =
        process.needs_driver || contains_device_code(*object.binary) || object.binary->contains_runtime;
  }
  for (const LibraryLookup& lookup : link_map.lookups) {
    if (lookup.outcome != LookupOutcome::found && lookup.dependency_kind != DependencyKind::preloaded) {
      record_library(find_library(lookup.name));
    }
  }
  const Binary& root_binary = *link_map.objects[0].binary;
  const bool is_driver =
      root_binary.has_role(LibraryRole::driver) || root_binary.has_role(LibraryRole::driver_component);
  process.needs_driver = process.needs_driver && !is_driver;
  process.uses_cuda = (process.uses_cuda || process.needs_driver) && !is_driver;
  process.needs_driver = process.needs_driver && link_map.platform.os != OperatingSystem::macos;
}

// The first runtime to initialize opens libcuda, using its own search path.
void open_driver_library(Loader& loader) {
  const LinkMap& link_map = loader.get_link_map();
  const auto caller = std::ranges::find_if(link_map.objects,
                                           [](const LoadedObject& object) { return uses_driver_api(*object.binary); });
  const bool is_libcuda_requested =
      std::ranges::any_of(link_map.lookups, [](const LibraryLookup& lookup) { return is_libcuda(lookup.name); });
  const std::string name(link_map.platform.is_elf() ? k_libcuda_soname : "nvcuda.dll");
  if (caller != link_map.objects.end() && (!is_libcuda_requested || caller->binary->contains_runtime)) {
    loader.simulate_dlopen({name}, static_cast<size_t>(caller - link_map.objects.begin()), DependencyKind::dlopen);
  } else if (!is_libcuda_requested) {
    loader.simulate_dlopen({name}, 0, DependencyKind::dlopen);
  }
}

// Excludes stubs and compat directories, because adding them to the search path causes other failures.
std::vector<std::string> collect_candidate_library_directories(const FileSystem& file_system,
                                                               const LoadContext& context, const LinkMap& link_map,
                                                               const LibraryLookup& lookup) {
  std::vector<std::string> directories;
  const auto add_prefix = [&](const std::string& prefix) {
    append_all(directories, {join_path(prefix, "lib64"), join_path(prefix, "lib")});
  };
  if (!link_map.platform.is_elf()) {
    return list_fallback_dll_directories(file_system, context.environment, link_map);
  }
  if (is_libcuda(lookup.name)) {
    return {"/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/run/opengl-driver/lib"};
  }
  for (const size_t object_index : {lookup.requester_index, size_t{0}}) {
    const std::string origin = file_system.resolve_real_path(link_map.objects[object_index].origin).value_or("/");
    directories.push_back(origin);
    add_prefix(origin);
    add_prefix(get_parent_directory(origin));
  }
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string* prefix = find_env_variable(context.environment, name)) {
      add_prefix(*prefix);
    }
  }
  for (const std::string parent : {"/usr/local", "/opt"}) {
    for (const DirectoryEntry& entry : file_system.list_or_empty(parent)) {
      if (entry.name.starts_with("cuda")) {
        add_prefix(join_path(parent, entry.name));
      }
    }
  }
  return directories;
}

} // namespace

std::vector<std::string> find_directories_with_library(BinaryCache& binaries, const LoadContext& context,
                                                       const LinkMap& link_map, const LibraryLookup& lookup) {
  // These directories become LD_LIBRARY_PATH fixes, which ld.so would ignore.
  if (link_map.is_secure_execution) {
    return {};
  }
  if (context.recorded_system != nullptr) {
    if (const RecordedLibrary* library =
            context.recorded_system->find_recorded_library(lookup.name, link_map.platform)) {
      return library->unsearched_directories;
    }
  }
  std::vector<std::string> directories;
  for (const std::string& directory :
       collect_candidate_library_directories(binaries.get_file_system(), context, link_map, lookup)) {
    if (binaries.get_status(join_path(directory, lookup.name))) {
      append_unique(directories, directory);
    }
  }
  return directories;
}

const Distribution* Process::find_owner(std::string_view path) const {
  const auto object = std::ranges::find(link_map.objects, path, &LoadedObject::path);
  if (!python || object == link_map.objects.end()) {
    return nullptr;
  }
  return python->object_owners[static_cast<size_t>(object - link_map.objects.begin())];
}

Process make_metadata_process(const std::string& name) {
  static const Binary k_metadata_binary{.kind = FileKind::text};
  return {.link_map = {.objects = {{.path = name, .binary = &k_metadata_binary, .is_metadata_only = true}}},
          .is_metadata_only = true};
}

Process resolve_process(BinaryCache& binaries, SystemLoaderCache& system_loaders, const LoadContext& context,
                        const std::string& path, ResolutionDepth depth) {
  static const Binary k_generic_program_binary{.kind = FileKind::object};
  const bool is_generic_program = path == k_generic_program_path;
  Loader loader(binaries, system_loaders, context, is_generic_program ? "CUDA programs" : path,
                is_generic_program ? &k_generic_program_binary : nullptr);
  Process process{.has_glibc_loader = loader.is_glibc()};
  if (context.python) {
    open_package_libraries(loader, *context.python);
  }
  open_dlopen_libraries(loader, context);
  classify_cuda_usage(loader.get_link_map(), process);
  process.needs_driver = process.needs_driver || is_generic_program;
  process.uses_cuda = process.uses_cuda || is_generic_program;
  if (depth == ResolutionDepth::dependencies_only) {
    process.link_map = loader.get_link_map();
    return process;
  }

  if (process.needs_driver) {
    open_driver_library(loader);
  }
  process.unresolved_symbols = find_unresolved_symbols(binaries, loader.get_link_map(), context.python);
  const auto& objects = loader.get_link_map().objects;
  const auto libcuda =
      std::ranges::find_if(objects, [](const LoadedObject& object) { return object.binary->driver.has_value(); });
  if (process.needs_driver && libcuda != objects.end()) {
    loader.simulate_dlopen({std::string(k_ptx_compiler_soname)}, static_cast<size_t>(libcuda - objects.begin()),
                           DependencyKind::ptx_compiler);
  }
  process.link_map = std::move(loader).finalize();
  for (const LibraryLookup& lookup : process.link_map.lookups) {
    if (lookup.outcome == LookupOutcome::missing && !contains(lookup.name, "/")) {
      process.off_path_directories[lookup.name] =
          find_directories_with_library(binaries, context, process.link_map, lookup);
    }
  }
  return process;
}

} // namespace cuvet
