// ld.so loads dependencies breadth first, one library for each name. It skips a file that is for another platform or
// that it has no permission to read. Any other file with the right name ends the search, even an empty one.

#include "facts/loader/loader.hpp"

#include "facts/binary/elf_file.hpp"
#include "facts/loader/dll_search.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr uint16_t k_set_user_id_bit = 04000;

bool has_mode_bits(BinaryCache& binary_cache, const std::string& path, uint16_t bits) {
  return (binary_cache.get_status(path).value_or(FileStatus()).mode.value_or(0) & bits) == bits;
}

// The kernel ignores the set-group-ID bit of a file that its group cannot execute.
bool is_set_id_file(BinaryCache& binary_cache, const std::string& path) {
  constexpr uint16_t k_set_group_id_bits = 02010;
  return has_mode_bits(binary_cache, path, k_set_user_id_bit) || has_mode_bits(binary_cache, path, k_set_group_id_bits);
}

LinkMap make_initial_link_map(BinaryCache& binary_cache, const LoadContext& context, const std::string& path,
                              const Binary* placeholder) {
  const Binary& binary = placeholder != nullptr ? *placeholder : binary_cache.read(path);
  const FileSystem& files = binary_cache.get_file_system();
  // $ORIGIN of an executable has its symlinks resolved. That of a library is the directory in which it was found.
  std::string origin_path = path;
  if (binary.kind == FileKind::program) {
    origin_path = files.resolve_real_path(path).value_or(path);
  } else if (!path.starts_with('/') && !context.python) {
    origin_path = join_path(files.get_current_directory(), path);
  }
  BinaryPlatform platform = binary.platform;
  if (!binary.is_loadable()) {
    platform = context.recorded_system != nullptr ? context.recorded_system->platform : detect_native_platform(files);
  }
  return {.platform = platform,
          .objects = {{.path = path,
                       .binary = &binary,
                       .origin = get_parent_directory(origin_path),
                       .is_metadata_only = placeholder != nullptr}},
          .is_secure_execution =
              binary.kind == FileKind::program && platform.is_elf() && is_set_id_file(binary_cache, path)};
}

// Reads only the ELF header, so it also works for a corrupt file.
std::optional<BinaryPlatform> read_elf_file_platform(const FileSystem& files, const std::string& path) {
  return read_elf_platform(Bytes(files.read_or_empty(path, sizeof(Elf64Layout::Ehdr))));
}

std::string describe_load_error(const Binary& binary) {
  if (!binary.parse_error.empty()) {
    return binary.parse_error;
  }
  switch (binary.kind) {
  case FileKind::program: return "it is a program, not a library";
  case FileKind::text: return "it is a text file";
  default: return "it is not a shared library";
  }
}

std::string select_elf_interpreter(const LinkMap& link_map) {
  const Binary& binary = *link_map.objects[0].binary;
  return binary.kind == FileKind::program && !binary.linkage.interpreter.empty()
             ? binary.linkage.interpreter
             : get_default_interpreter(link_map.platform);
}

} // namespace

Loader::Loader(BinaryCache& binary_cache, SystemLoaderCache& system_loaders, const LoadContext& context,
               const std::string& path, const Binary* placeholder)
    : m_binary_cache(binary_cache), m_context(context),
      m_link_map(make_initial_link_map(binary_cache, context, path, placeholder)),
      m_interpreter(select_elf_interpreter(m_link_map)),
      m_system(system_loaders.get(m_interpreter, m_link_map.platform)) {
  const Binary& binary = *m_link_map.objects[0].binary;
  if (!m_link_map.platform.is_elf()) {
    load_dependencies();
  } else if (binary.kind == FileKind::library || !binary.linkage.interpreter.empty()) {
    load_interpreter();
    if (const std::string* preloads = find_env_variable(context.environment, "LD_PRELOAD")) {
      load_preloads(*preloads, "LD_PRELOAD");
    }
    if (context.is_local_system) {
      load_system_preloads();
    }
    if (context.python) {
      load_python_preloads(context.python->preload_paths);
    }
    load_dependencies();
  }
  m_is_startup_complete = true;
}

void Loader::load_interpreter() {
  LibraryLookup lookup{.name = m_interpreter, .dependency_kind = DependencyKind::interpreter};
  // An application may ship its own interpreter, but the system interpreter of another machine cannot be checked here.
  if (!m_context.is_local_system && m_interpreter.starts_with("/lib")) {
    lookup.outcome = LookupOutcome::assumed;
  } else {
    lookup = resolve_library(m_interpreter, 0, DependencyKind::interpreter);
  }
  record_lookup(std::move(lookup));
}

void Loader::load_preloads(std::string_view names, const std::string& source) {
  for (const std::string_view name : split_nonempty(names, " \t\n:")) {
    LibraryLookup lookup{.name = std::string(name), .dependency_kind = DependencyKind::preloaded};
    // In secure-execution mode, only /etc/ld.so.preload can give a path.
    if (!m_link_map.is_secure_execution || source != "LD_PRELOAD" || !contains(name, "/")) {
      lookup = resolve_library(std::string(name), 0, DependencyKind::preloaded);
    }
    lookup.candidate.path_kind = SearchPathKind::explicit_path;
    lookup.candidate.source = source;
    record_lookup(std::move(lookup));
  }
}

void Loader::load_system_preloads() {
  for (const std::string_view line : split_string(m_system.get_preload_list(), "\n")) {
    load_preloads(line.substr(0, line.find('#')), "/etc/ld.so.preload");
  }
}

// A second library with a loaded soname is skipped, because later lookups resolve to the first.
void Loader::load_python_preloads(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Binary& binary = m_binary_cache.read(path);
    if (&binary != m_link_map.objects[0].binary &&
        (binary.linkage.soname.empty() || !is_already_resolved(binary.linkage.soname))) {
      m_next_object_index = m_link_map.objects.size();
      record_lookup(resolve_library(path, 0, DependencyKind::dlopen));
      for (size_t index = m_next_object_index; index < m_link_map.objects.size(); ++index) {
        m_link_map.objects[index].is_loaded_by_python = true;
      }
      load_dependencies();
    }
  }
  m_next_object_index = 0;
}

void Loader::load_dependencies() {
  for (; m_next_object_index < m_link_map.objects.size(); ++m_next_object_index) {
    for (const std::string& name : m_link_map.objects[m_next_object_index].binary->linkage.needed) {
      if (!is_already_resolved(name)) {
        record_lookup(resolve_library(name, m_next_object_index, DependencyKind::linked));
      }
    }
  }
}

// A name that one object could not find stops the program, so it is not tried again for another.
bool Loader::is_already_resolved(const std::string& name) const {
  return m_link_map.find_object(name) != nullptr ||
         std::ranges::any_of(m_link_map.lookups, [&](const LibraryLookup& lookup) {
           return lookup.name == name && lookup.dependency_kind == DependencyKind::linked;
         });
}

const Binary& Loader::get_candidate_binary(const LibraryCandidate& candidate) const {
  return candidate.recorded_binary != nullptr ? *candidate.recorded_binary : m_binary_cache.read(candidate.path);
}

bool Loader::evaluate_candidate(const LibraryCandidate& candidate, LibraryLookup& lookup) const {
  if (candidate.path_kind == SearchPathKind::injected) {
    lookup.candidate = candidate;
    lookup.outcome = LookupOutcome::assumed;
    return true;
  }
  // In secure-execution mode, the search for a preloaded name skips ld.so.cache and accepts only a set-user-ID file.
  if (m_link_map.is_secure_execution && lookup.dependency_kind == DependencyKind::preloaded &&
      !contains(lookup.name, "/") &&
      (candidate.path_kind == SearchPathKind::ld_cache ||
       !has_mode_bits(m_binary_cache, candidate.path, k_set_user_id_bit))) {
    return false;
  }
  const Binary& binary = get_candidate_binary(candidate);
  BinaryPlatform platform = binary.platform;
  if (!binary.parse_error.empty() && candidate.recorded_binary == nullptr &&
      m_binary_cache.get_status(candidate.path).value_or(FileStatus()).type == FileType::regular) {
    if (!m_binary_cache.get_file_system().can_access(candidate.path, AccessMode::read)) {
      return false;
    }
    platform = read_elf_file_platform(m_binary_cache.get_file_system(), candidate.path).value_or(BinaryPlatform());
  }
  if (platform.bitness != 0 && platform != m_link_map.platform) {
    lookup.skipped.push_back({candidate, platform});
    return false;
  }

  lookup.candidate = candidate;
  const bool is_loadable = binary.parse_error.empty() &&
                           (binary.kind == FileKind::library || lookup.dependency_kind == DependencyKind::interpreter);
  lookup.outcome = LookupOutcome::found;
  if (!is_loadable) {
    lookup.outcome =
        platform.bitness != 0 && !binary.parse_error.empty() ? LookupOutcome::corrupt : LookupOutcome::unloadable;
    lookup.load_error = describe_load_error(binary);
  }
  return true;
}

LibraryLookup Loader::resolve_library(const std::string& name, size_t requester_index,
                                      DependencyKind dependency_kind) const {
  LibraryLookup lookup{.name = name, .dependency_kind = dependency_kind, .requester_index = requester_index};
  if (dependency_kind == DependencyKind::linked && m_link_map.is_secure_execution && has_dynamic_string_token(name)) {
    return lookup;
  }
  make_search().for_each_candidate(
      name, requester_index, [&](const LibraryCandidate& candidate) { return evaluate_candidate(candidate, lookup); });
  // A declared dependency is installed with the package, and takes precedence over the system's copy.
  const SearchPathKind path_kind = lookup.candidate.path_kind;
  const bool is_bundled = lookup.outcome != LookupOutcome::missing && path_kind != SearchPathKind::ld_cache &&
                          path_kind != SearchPathKind::default_directory;
  if (m_context.python && !is_bundled && m_context.python->is_declared_dependency(name)) {
    return {.name = name,
            .dependency_kind = dependency_kind,
            .requester_index = requester_index,
            .outcome = LookupOutcome::assumed,
            .is_declared_dependency = true};
  }
  if (lookup.outcome == LookupOutcome::missing && can_assume_present(lookup)) {
    lookup.outcome = LookupOutcome::assumed;
  }
  return lookup;
}

bool Loader::can_assume_present(const LibraryLookup& lookup) const {
  if (m_link_map.platform.is_elf()) {
    return !m_context.is_local_system && make_search().find_record(lookup.name) == nullptr;
  }
  return m_link_map.platform.os == OperatingSystem::macos || is_system_dll(lookup.name) ||
         (find_env_variable(m_context.environment, "PATH") == nullptr && lookup.skipped.empty());
}

void Loader::record_lookup(LibraryLookup lookup) {
  if (lookup.outcome == LookupOutcome::found) {
    const Binary* binary = &get_candidate_binary(lookup.candidate);
    const auto same_file = std::ranges::find(m_link_map.objects, binary, &LoadedObject::binary);
    lookup.object_index = static_cast<size_t>(same_file - m_link_map.objects.begin());
    if (same_file == m_link_map.objects.end()) {
      m_link_map.objects.push_back({.path = lookup.candidate.path,
                                    .binary = binary,
                                    .parent_index = lookup.requester_index,
                                    .origin = get_parent_directory(lookup.candidate.path),
                                    .is_dlopened = m_is_startup_complete,
                                    .is_metadata_only = lookup.candidate.recorded_binary != nullptr});
    }
  }
  m_link_map.lookups.push_back(std::move(lookup));
}

void Loader::simulate_dlopen(const std::vector<std::string>& names, size_t requester_index,
                             DependencyKind dependency_kind) {
  if (std::ranges::any_of(names, [&](const std::string& name) { return is_already_resolved(name); })) {
    return;
  }
  // Of several failures, an unloadable file is more informative than a missing one.
  std::optional<LibraryLookup> best_lookup;
  for (const std::string& name : names) {
    LibraryLookup lookup = resolve_library(name, requester_index, dependency_kind);
    if (!best_lookup || lookup.outcome == LookupOutcome::found ||
        (!lookup.load_error.empty() && best_lookup->load_error.empty())) {
      best_lookup = std::move(lookup);
    }
    if (best_lookup->outcome == LookupOutcome::found) {
      break;
    }
  }
  if (!best_lookup) {
    return;
  }
  for (const std::string& name : names) {
    if (best_lookup->outcome != LookupOutcome::found && name != best_lookup->name) {
      best_lookup->alternative_names.push_back(name);
    }
  }
  record_lookup(std::move(*best_lookup));
  // The dependencies of the PTX JIT compiler are internal to the driver, and matter only if there is PTX.
  if (dependency_kind != DependencyKind::ptx_compiler && dependency_kind != DependencyKind::lookup_only) {
    load_dependencies();
  }
}

void Loader::collect_shadowed(LibraryLookup& lookup) const {
  std::vector<FileId> visited_ids;
  const auto add_if_shadowed = [&](const LibraryCandidate& candidate) {
    if (candidate.path_kind == SearchPathKind::injected) {
      lookup.shadowed.push_back(candidate);
      return true;
    }
    if (candidate.recorded_binary != nullptr) {
      if (candidate.recorded_binary != lookup.candidate.recorded_binary &&
          candidate.recorded_binary->platform == m_link_map.platform) {
        lookup.shadowed.push_back(candidate);
      }
    } else if (const auto& status = m_binary_cache.get_status(candidate.path);
               status && candidate.path_kind != SearchPathKind::sibling_library &&
               !contains_value(visited_ids, status->id)) {
      visited_ids.push_back(status->id);
      if (candidate.path != lookup.candidate.path &&
          read_elf_file_platform(m_binary_cache.get_file_system(), candidate.path) == m_link_map.platform) {
        lookup.shadowed.push_back(candidate);
      }
    }
    return false;
  };
  add_if_shadowed(lookup.candidate);
  // A preloaded file shadows the files that a search for its soname would find.
  const bool is_preloaded =
      lookup.dependency_kind == DependencyKind::preloaded && lookup.outcome == LookupOutcome::found;
  const std::string& soname = m_link_map.objects[lookup.object_index].binary->linkage.soname;
  const std::string& name = is_preloaded && !soname.empty() ? soname : lookup.name;
  make_search().for_each_candidate(name, lookup.requester_index, add_if_shadowed);
  if (m_context.is_local_system) {
    for (const std::string& path : m_system.find_cached_paths(name)) {
      add_if_shadowed({path, SearchPathKind::ld_cache});
    }
  }
}

LinkMap Loader::finalize() && {
  for (LibraryLookup& lookup : m_link_map.lookups) {
    if (lookup.outcome == LookupOutcome::missing) {
      lookup.search_steps = make_search().describe_steps(lookup.name, lookup.requester_index);
    } else if (!lookup.candidate.path.empty() && lookup.candidate.path_kind != SearchPathKind::sibling_library &&
               lookup.candidate.path_kind != SearchPathKind::injected && m_link_map.platform.is_elf() &&
               lookup.dependency_kind != DependencyKind::interpreter) {
      collect_shadowed(lookup);
    }
  }
  return std::move(m_link_map);
}

} // namespace cuvet
