#include "facts/loader/library_search.hpp"

#include "facts/loader/dll_search.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>
#include <filesystem>

namespace cuvet {
namespace {

// The length of "$NAME" or "${NAME}" at the start of `text`, or 0.
size_t match_dynamic_string_token(std::string_view text, std::string_view name) {
  if (text.starts_with(format("${{{}}}", name))) {
    return name.size() + 3;
  }
  const size_t length = name.size() + 1;
  const bool has_longer_name =
      text.size() > length && (is_letter(text[length]) || is_digit(text[length]) || text[length] == '_');
  return text.substr(1).starts_with(name) && !has_longer_name ? length : 0;
}

// The index of the last occurrence of the token `name` in `text`, or npos.
size_t find_last_dynamic_string_token(std::string_view text, std::string_view name) {
  size_t last_index = std::string_view::npos;
  for (size_t index = text.find('$'); index != std::string_view::npos; index = text.find('$', index + 1)) {
    if (match_dynamic_string_token(text.substr(index), name) != 0) {
      last_index = index;
    }
  }
  return last_index;
}

} // namespace

bool has_dynamic_string_token(std::string_view text) {
  return std::ranges::any_of(std::array{"ORIGIN", "LIB", "PLATFORM"}, [&](const char* name) {
    return find_last_dynamic_string_token(text, name) != std::string_view::npos;
  });
}

// In secure-execution mode, $ORIGIN must be the whole first component. In the program's own paths, it must also expand
// to a path under a default directory. See _dl_dst_substitute in elf/dl-load.c.
bool LibrarySearch::is_origin_rejected(std::string_view text, size_t object_index) const {
  if (!m_link_map.is_secure_execution) {
    return false;
  }
  const size_t token_index = find_last_dynamic_string_token(text, "ORIGIN");
  if (token_index == std::string_view::npos) {
    return false;
  }
  if (token_index != 0 || match_dynamic_string_token(text, "ORIGIN") != text.substr(0, text.find('/')).size()) {
    return true;
  }
  const std::string path = normalize_path(expand_tokens(text, object_index));
  return object_index == 0 &&
         std::ranges::none_of(m_system.get_glibc_config().default_directories,
                              [&](const std::string& directory) { return is_subpath(path, directory); });
}

std::string LibrarySearch::expand_tokens(std::string_view text, size_t object_index) const {
  std::string result;
  for (size_t dollar_index = text.find('$'); dollar_index != std::string_view::npos; dollar_index = text.find('$')) {
    result += text.substr(0, dollar_index);
    text.remove_prefix(dollar_index);
    size_t length = 1;
    if (const size_t origin_length = match_dynamic_string_token(text, "ORIGIN")) {
      length = origin_length;
      result += m_link_map.objects[object_index].origin;
    } else if (const size_t lib_length = match_dynamic_string_token(text, "LIB")) {
      length = lib_length;
      result += m_system.get_glibc_config().lib_token_value;
    } else if (const size_t platform_length = match_dynamic_string_token(text, "PLATFORM")) {
      length = platform_length;
      result += m_system.get_hwcaps().platform;
    } else {
      result += '$';
    }
    text.remove_prefix(length);
  }
  return result.append(text);
}

// The RPATHs of wheels refer to each other through "..", which would make every path in a report hard to read.
std::string LibrarySearch::normalize_directory(const std::string& directory) const {
  if (!m_context.python || !contains(directory, "/..")) {
    return directory;
  }
  const std::string normalized = std::filesystem::path(directory).lexically_normal().generic_string();
  const auto get_file_id = [&](const std::string& path) {
    return m_binary_cache.get_status(path).value_or(FileStatus()).id;
  };
  return get_file_id(normalized) == get_file_id(directory) ? normalized : directory;
}

bool LibrarySearch::is_recorded_library_path(SearchPathKind path_kind, std::string_view entry) const {
  return path_kind == SearchPathKind::library_path && m_context.recorded_system != nullptr &&
         contains_value(m_context.recorded_system->library_path, entry);
}

void LibrarySearch::append_search_directories(std::string_view path_list, SearchPathKind path_kind, size_t object_index,
                                              std::vector<SearchDirectory>& directories) const {
  if (path_list.empty()) {
    return;
  }
  const bool is_library_path = path_kind == SearchPathKind::library_path;
  for (const std::string_view entry : split_string(path_list, is_library_path ? ":;" : ":")) {
    if (is_origin_rejected(entry, object_index)) {
      continue;
    }
    std::string path = entry.empty() ? "." : expand_tokens(entry, object_index);
    path.erase(std::max<size_t>(path.find_last_not_of('/') + 1, 1));
    const bool is_build_machine_path =
        m_context.python && !m_context.python->is_installed && !is_library_path && !entry.starts_with('$');
    const bool applies_to_target = m_context.is_local_system || is_recorded_library_path(path_kind, entry) ||
                                   (!is_build_machine_path && !m_system.is_default_directory(path));
    if (applies_to_target) {
      directories.push_back({normalize_directory(path), path_kind,
                             is_library_path ? std::string(entry) : m_link_map.objects[object_index].path});
    }
  }
}

std::vector<LibrarySearch::SearchDirectory> LibrarySearch::collect_search_directories(size_t requester_index) const {
  std::vector<SearchDirectory> directories;
  // An RPATH also applies to all dependencies of its object. A RUNPATH applies only to its object, and disables RPATHs.
  const auto& runpath = m_link_map.objects[requester_index].binary->linkage.runpath;
  if (!runpath) {
    for (size_t index = requester_index;; index = m_link_map.objects[index].parent_index) {
      const LoadedObject& ancestor = m_link_map.objects[index];
      append_search_directories(ancestor.binary->linkage.rpath.value_or(""), SearchPathKind::rpath, index, directories);
      if (index == 0 || ancestor.is_loaded_by_python) {
        append_search_directories(m_context.python ? m_context.python->rpath : "", SearchPathKind::rpath, index,
                                  directories);
        break;
      }
    }
  }
  if (const std::string* library_path = find_env_variable(m_context.environment, "LD_LIBRARY_PATH");
      library_path != nullptr && !m_link_map.is_secure_execution) {
    append_search_directories(*library_path, SearchPathKind::library_path, 0, directories);
  }
  if (runpath) {
    append_search_directories(*runpath, SearchPathKind::runpath, requester_index, directories);
  }
  return directories;
}

const RecordedLibrary* LibrarySearch::find_record(const std::string& name) const {
  return m_context.recorded_system != nullptr
             ? m_context.recorded_system->find_recorded_library(name, m_link_map.platform)
             : nullptr;
}

bool LibrarySearch::visit_if_exists(const LibraryCandidate& candidate, const Visitor& visit) const {
  return m_binary_cache.get_status(candidate.path) && visit(candidate);
}

bool LibrarySearch::visit_recorded(const std::string& name,
                                   const std::function<bool(const LibraryCandidate&)>& predicate,
                                   const Visitor& visit) const {
  const RecordedLibrary* record = find_record(name);
  return record != nullptr && std::ranges::any_of(record->files, [&](const RecordedFile& file) {
           return predicate(file.candidate) &&
                  visit({file.candidate.path, file.candidate.path_kind, file.candidate.source, &file.binary});
         });
}

bool LibrarySearch::is_injected(const std::string& name) const {
  return m_context.injection && !m_context.injection->driver_directory.empty() &&
         (is_libcuda(name) || name.starts_with("libnvidia-") || name.starts_with("libnvcuvid.") ||
          name.starts_with("libnvoptix."));
}

bool LibrarySearch::visit_directory(const SearchDirectory& directory, const std::string& name,
                                    const Visitor& visit) const {
  if (is_recorded_library_path(directory.path_kind, directory.source)) {
    return visit_recorded(
        name,
        [&](const LibraryCandidate& candidate) {
          return candidate.path_kind == SearchPathKind::library_path && candidate.source == directory.source;
        },
        visit);
  }
  if (is_injected(name) &&
      m_binary_cache.get_file_system().resolve_real_path(directory.path) == m_context.injection->driver_directory) {
    return visit({join_path(directory.path, name), SearchPathKind::injected});
  }
  return std::ranges::any_of(m_system.expand_hwcaps_directories(directory.path), [&](const std::string& path) {
    return visit_if_exists({join_path(path, name), directory.path_kind, directory.source}, visit);
  });
}

bool LibrarySearch::visit_system_paths(const std::string& name, size_t requester_index, const Visitor& visit) const {
  if (m_context.injection) {
    // ldconfig does not cache a file that is not ELF, such as a linker script, so that file does not end the search.
    const auto visit_if_cached = [&](const LibraryCandidate& candidate) {
      return (candidate.path_kind == SearchPathKind::injected ||
              m_binary_cache.get_file_system().read_or_empty(candidate.path, 4) == "\177ELF") &&
             visit(candidate);
    };
    for (const LibraryCandidate& directory : m_context.injection->cache_directories) {
      if (visit_directory({directory.path, directory.path_kind, directory.source}, name, visit_if_cached)) {
        return true;
      }
    }
  }
  const bool has_nodeflib = m_link_map.objects[requester_index].binary->linkage.has_nodeflib;
  const auto& default_directories = m_system.get_glibc_config().default_directories;
  const auto& cached_paths = m_system.find_cached_paths(name);
  const bool is_cached_in_default_directory =
      !cached_paths.empty() && std::ranges::any_of(default_directories, [&](const std::string& directory) {
        return cached_paths.front().starts_with(directory + "/");
      });
  const auto visit_injected = [&] {
    return visit({join_path(m_context.injection->driver_directory, name), SearchPathKind::injected});
  };
  if (is_injected(name) && (cached_paths.empty() || is_cached_in_default_directory)) {
    return visit_injected();
  }
  const bool uses_cache = !cached_paths.empty() && !(has_nodeflib && is_cached_in_default_directory);
  if (uses_cache && visit_if_exists({cached_paths.front(), SearchPathKind::ld_cache}, visit)) {
    return true;
  }
  if (is_injected(name) && visit_injected()) {
    return true;
  }
  return !has_nodeflib && std::ranges::any_of(default_directories, [&](const std::string& directory) {
    return visit_directory({directory, SearchPathKind::default_directory, ""}, name, visit);
  });
}

bool LibrarySearch::visit_elf_paths(const std::string& name, size_t requester_index, const Visitor& visit) const {
  const auto is_preloaded = [&](const LibraryCandidate& candidate) {
    return candidate.path_kind == SearchPathKind::explicit_path &&
           !(m_link_map.is_secure_execution && candidate.source == "LD_PRELOAD");
  };
  const auto is_in_system_path = [](const LibraryCandidate& candidate) {
    return candidate.path_kind != SearchPathKind::explicit_path && candidate.path_kind != SearchPathKind::library_path;
  };
  // A library that the snapshot's machine preloads takes precedence over the search.
  if (visit_recorded(name, is_preloaded, visit)) {
    return true;
  }
  for (const SearchDirectory& directory : collect_search_directories(requester_index)) {
    if (visit_directory(directory, name, visit)) {
      return true;
    }
  }
  if (visit_recorded(name, is_in_system_path, visit)) {
    return true;
  }
  return m_context.is_local_system && visit_system_paths(name, requester_index, visit);
}

bool LibrarySearch::visit_windows_paths(const std::string& name, const Visitor& visit) const {
  if (is_system_dll(name)) {
    return true;
  }
  const FileSystem& files = m_binary_cache.get_file_system();
  for (const LibraryCandidate& directory : list_dll_search_directories(files, m_context.environment, m_link_map)) {
    if (visit_if_exists(
            {resolve_name_ignoring_case(files, directory.path, name), directory.path_kind, directory.source}, visit)) {
      return true;
    }
  }
  return false;
}

void LibrarySearch::visit_sibling_libraries(const std::string& name, size_t requester_index,
                                            const Visitor& visit) const {
  const LoadedObject& requester = m_link_map.objects[requester_index];
  const LibraryInfo* library = requester.binary->library;
  // A package that preloads cuDNN does not preload its sublibraries, so only those beside it are found.
  const bool is_sublibrary = m_context.python && library != nullptr && !library->dlopen_prefix.empty() &&
                             name.starts_with(library->dlopen_prefix);
  const auto [begin, end] = m_context.sibling_libraries->equal_range(name);
  for (auto sibling = begin; sibling != end; ++sibling) {
    if ((!is_sublibrary || get_parent_directory(sibling->second) == requester.origin) &&
        visit_if_exists({sibling->second, SearchPathKind::sibling_library}, visit)) {
      return;
    }
  }
}

void LibrarySearch::for_each_candidate(const std::string& name, size_t requester_index, const Visitor& visit) const {
  if (m_link_map.platform.os == OperatingSystem::macos) {
    return;
  }
  if (contains(name, "/")) {
    const std::string path = expand_tokens(name, requester_index);
    if (m_context.is_local_system || !m_system.is_default_directory(get_parent_directory(path))) {
      visit_if_exists({path, SearchPathKind::explicit_path}, visit);
    }
    return;
  }
  const bool has_stopped =
      m_link_map.platform.is_elf() ? visit_elf_paths(name, requester_index, visit) : visit_windows_paths(name, visit);
  if (!has_stopped && m_context.sibling_libraries != nullptr && (m_context.is_local_system || m_context.python)) {
    visit_sibling_libraries(name, requester_index, visit);
  }
}

void LibrarySearch::describe_broken_paths(const std::string& name, const std::vector<std::string>& directories,
                                          std::vector<std::string>& lines) const {
  const FileSystem& files = m_binary_cache.get_file_system();
  std::vector<std::string> paths = m_system.find_cached_paths(name);
  if (!paths.empty() && !m_binary_cache.get_status(paths.front()) && !files.read_symlink(paths.front())) {
    lines.push_back(format("ld.so.cache is out of date: it lists {}, which is gone", paths.front()));
  }
  for (const std::string& directory : directories) {
    paths.push_back(join_path(directory, name));
  }
  for (const std::string& path : paths) {
    if (m_binary_cache.get_status(path)) {
      continue;
    }
    if (const auto target = files.read_symlink(path)) {
      append_unique(lines, format("{} is a dangling link to {}", path, *target));
    }
  }
}

std::vector<std::string> LibrarySearch::describe_secure_execution(const std::string& name,
                                                                  size_t requester_index) const {
  std::vector<std::string> lines = {
      format("{} is set-user-ID or set-group-ID: assuming that a user other than its owner runs it, ld.so ignores "
             "LD_LIBRARY_PATH; use an absolute RUNPATH or /etc/ld.so.conf.d",
             m_link_map.objects[0].path)};
  if (has_dynamic_string_token(name)) {
    lines.emplace_back("ld.so then rejects $ORIGIN, $LIB and $PLATFORM in DT_NEEDED");
  }
  for (const size_t object_index : {requester_index, size_t{0}}) {
    const LoadedObject& object = m_link_map.objects[object_index];
    const std::string path_list = object.binary->linkage.runpath.value_or(object.binary->linkage.rpath.value_or(""));
    for (const std::string_view entry : split_nonempty(path_list, ":")) {
      if (is_origin_rejected(entry, object_index)) {
        append_unique(lines, format("ld.so then also ignores {} in the search path of {}", entry, object.path));
      }
    }
  }
  return lines;
}

std::vector<std::string> LibrarySearch::describe_steps(const std::string& name, size_t requester_index) const {
  std::vector<std::string> lines = describe_searched_paths(name, requester_index);
  if (m_link_map.is_secure_execution) {
    append_all(lines, describe_secure_execution(name, requester_index));
  }
  return lines;
}

std::vector<std::string> LibrarySearch::describe_searched_paths(const std::string& name, size_t requester_index) const {
  if (contains(name, "/")) {
    return {"no such file: " + expand_tokens(name, requester_index)};
  }
  if (!m_link_map.platform.is_elf()) {
    std::vector<std::string> sources;
    for (const LibraryCandidate& directory :
         list_dll_search_directories(m_binary_cache.get_file_system(), m_context.environment, m_link_map)) {
      sources.push_back(directory.source);
    }
    return {format("not in {}", format_list(sources))};
  }
  if (const RecordedLibrary* record = find_record(name)) {
    return record->search_steps;
  }
  std::vector<std::pair<std::string, std::vector<std::string>>> steps;
  for (const SearchDirectory& directory : collect_search_directories(requester_index)) {
    const std::string source =
        LibraryCandidate{directory.path, directory.path_kind, directory.source}.describe_source();
    if (steps.empty() || steps.back().first != source) {
      steps.push_back({source, {}});
    }
    steps.back().second.push_back(directory.path);
  }
  const LoadedObject& requester = m_link_map.objects[requester_index];
  if (!requester.binary->linkage.has_nodeflib) {
    steps.emplace_back("ld.so.cache or the default folders", m_system.get_glibc_config().default_directories);
  }

  std::vector<std::string> lines;
  std::vector<std::string> searched_directories;
  for (const auto& [source, directories] : steps) {
    lines.push_back(format("not in {}: {}", source, join_strings(directories, ", ")));
    append_all(searched_directories, directories);
  }
  describe_broken_paths(name, searched_directories, lines);
  if (const LoadedObject& root_object = m_link_map.objects.front();
      requester_index != 0 && !requester.is_loaded_by_python && root_object.binary->linkage.runpath) {
    lines.push_back(format("the RUNPATH of {} does not apply to what {} asks for", root_object.path,
                           get_file_name(requester.path)));
  }
  return lines;
}

} // namespace cuvet
