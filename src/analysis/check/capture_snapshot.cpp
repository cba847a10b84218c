#include "analysis/check/capture_snapshot.hpp"

#include "analysis/check/scenario/process.hpp"
#include "facts/loader/loader.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>
#include <set>

namespace cuvet {
namespace {

constexpr std::array k_job_variable_names = {
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",      "CUDA_FORCE_PTX_JIT",        "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT",       "CUDA_LAUNCH_BLOCKING",      "CUDA_CACHE_DISABLE",
    "CUDA_MODULE_LOADING",  "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"};

std::vector<std::string> select_newest_symbol_versions(const std::vector<std::string>& versions) {
  std::vector<std::string> newest_versions;
  for (const std::string& version : versions) {
    const VersionSeries series = parse_version_series(version);
    std::string* same_series = find_first(
        newest_versions, [&](const std::string& other) { return parse_version_series(other).name == series.name; });
    if (!series.number) {
      continue;
    }
    if (same_series == nullptr) {
      newest_versions.push_back(version);
    } else if (parse_version_series(*same_series).number < series.number) {
      *same_series = version;
    }
  }
  return newest_versions;
}

std::string find_ld_so_conf_file(const FileSystem& files, const std::string& directory) {
  const std::vector<std::string> paths = files.expand_glob("/etc/ld.so.conf.d/*");
  const std::string* path = find_first(paths, [&](const std::string& candidate) {
    const std::string text = files.read_or_empty(candidate);
    return contains_value(split_nonempty(text), directory) || contains_value(split_nonempty(text), directory + "/");
  });
  return path != nullptr ? *path : "";
}

// Each name is resolved in a new process, so that the dependencies of one library do not affect the next search.
RecordedLibrary record_library_lookup(BinaryCache& binary_cache, SystemLoaderCache& system_loaders,
                                      const LoadContext& load_context, BinaryPlatform platform,
                                      const std::string& name) {
  const Binary empty_binary{.kind = FileKind::library, .platform = platform};
  Loader loader(binary_cache, system_loaders, load_context, "/", &empty_binary);
  size_t requester_index = 0;
  if (name == k_ptx_compiler_soname) {
    loader.simulate_dlopen({std::string(k_libcuda_soname)}, 0, DependencyKind::lookup_only);
    const LoadedObject* libcuda = loader.get_link_map().find_object(k_libcuda_soname);
    requester_index = libcuda != nullptr ? static_cast<size_t>(libcuda - loader.get_link_map().objects.data()) : 0;
  }
  loader.simulate_dlopen({name}, requester_index, DependencyKind::lookup_only);
  const LinkMap map = std::move(loader).finalize();

  const LoadedObject* object = map.find_object(name);
  const LibraryLookup* lookup =
      find_last(map.lookups, [&](const LibraryLookup& candidate) { return candidate.name == name; });
  if (lookup == nullptr) {
    lookup = map.find_lookup(static_cast<size_t>(object - map.objects.data()));
  }
  RecordedLibrary entry{name, platform.bitness, {}, lookup->search_steps};
  for (const SkippedCandidate& skipped : lookup->skipped) {
    entry.files.push_back({skipped.candidate, {.kind = FileKind::library, .platform = skipped.platform}});
  }
  if (lookup->outcome == LookupOutcome::missing) {
    entry.unsearched_directories = find_directories_with_library(binary_cache, load_context, map, *lookup);
    return entry;
  }
  entry.files.push_back(make_recorded_file(lookup->candidate, binary_cache.read(lookup->candidate.path)));
  entry.files.back().binary.parse_error = lookup->load_error;
  if (lookup->candidate.path_kind == SearchPathKind::ld_cache && !lookup->shadowed.empty()) {
    entry.files.back().candidate.source =
        find_ld_so_conf_file(binary_cache.get_file_system(), get_parent_directory(lookup->candidate.path));
  }
  for (const LibraryCandidate& candidate : lookup->shadowed) {
    entry.files.push_back(make_recorded_file(candidate, binary_cache.read(candidate.path)));
  }
  return entry;
}

// By soname only: libcublas.so.12, and not libcublas.so or libcublas.so.12.4.5.8.
std::set<std::string> collect_cuda_sonames(BinaryCache& binary_cache, SystemLoader& system,
                                           const std::vector<std::string>& directories) {
  std::vector<std::string> names = system.list_cached_names();
  for (const std::string& directory : directories) {
    std::ranges::transform(binary_cache.get_file_system().list_or_empty(directory), std::back_inserter(names),
                           &DirectoryEntry::name);
  }
  std::set<std::string> sonames;
  for (const std::string& name : names) {
    const bool is_soname = parse_library_version(name) && split_nonempty(get_text_after(name, ".so."), ".").size() <= 2;
    const LibraryInfo* library = is_soname ? find_library(name) : nullptr;
    if (library != nullptr && library->role != LibraryRole::driver && library->role != LibraryRole::driver_component) {
      sonames.insert(name);
    }
  }
  return sonames;
}

} // namespace

RecordedFile make_recorded_file(const LibraryCandidate& candidate, const Binary& binary) {
  return {candidate,
          {.kind = FileKind::library,
           .parse_error = binary.parse_error,
           .platform = binary.platform,
           .linkage = {.version_definitions = select_newest_symbol_versions(binary.linkage.version_definitions)},
           .library = binary.library,
           .library_version = binary.library_version,
           .driver = binary.driver,
           .contains_runtime = binary.contains_runtime,
           .runtime_version = binary.runtime_version}};
}

Snapshot capture_snapshot(BinaryCache& binary_cache, SystemLoaderCache& system_loaders, Host host,
                          const Environment& environment, SnapshotLibraryScope libraries) {
  Snapshot snapshot{.host = std::move(host)};
  for (const std::string_view name : k_job_variable_names) {
    if (const std::string* value = find_env_variable(environment, name)) {
      snapshot.job_variables.emplace(name, *value);
    }
  }
  RecordedSystem system{.platform = detect_native_platform(binary_cache.get_file_system())};
  if (const std::string* path = find_env_variable(environment, "LD_LIBRARY_PATH"); path != nullptr && !path->empty()) {
    for (const std::string_view directory : split_string(*path, ":;")) {
      system.library_path.emplace_back(directory);
    }
  }

  const LoadContext load_context{environment};
  const auto record_library = [&](BinaryPlatform platform, std::string_view name) {
    system.libraries.push_back(
        record_library_lookup(binary_cache, system_loaders, load_context, platform, std::string(name)));
  };
  for (const std::string_view name : {k_libcuda_soname, k_libcuda_linker_name, k_ptx_compiler_soname, k_nvml_soname}) {
    record_library(system.platform, name);
  }
  if (const auto platform_32bit = find_32bit_platform(system.platform)) {
    record_library(*platform_32bit, k_libcuda_soname);
  }
  if (libraries == SnapshotLibraryScope::all) {
    const size_t driver_library_count = system.libraries.size();
    for (const char* name : {"libc.so.6", "libm.so.6", "libstdc++.so.6"}) {
      record_library(system.platform, name);
    }
    for (const std::string& name : collect_cuda_sonames(
             binary_cache, system_loaders.get(get_default_interpreter(system.platform), system.platform),
             system.library_path)) {
      record_library(system.platform, name);
    }
    // A job can supply these libraries itself, so their absence is not recorded.
    const auto is_absent = [](const RecordedLibrary& entry) { return entry.find_selected_file() == nullptr; };
    system.libraries.erase(std::remove_if(system.libraries.begin() + static_cast<ptrdiff_t>(driver_library_count),
                                          system.libraries.end(), is_absent),
                           system.libraries.end());
  }
  snapshot.recorded_system = std::make_shared<RecordedSystem>(std::move(system));
  return snapshot;
}

} // namespace cuvet
