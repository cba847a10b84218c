// Windows searches for a DLL in the program's directory, the system directories and then PATH, ignoring letter case.
// It skips a DLL for another CPU architecture. See "Dynamic-link library search order" in Microsoft's documentation.

#include "facts/loader/dll_search.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

bool starts_with_drive_letter(std::string_view text) {
  return text.size() > 2 && is_letter(text[0]) && text[1] == ':' && (text[2] == '\\' || text[2] == '/');
}

// WSL mounts C: at /mnt/c. If the root of `files` is the drive itself, C: is "/".
std::string translate_windows_path(const FileSystem& files, std::string_view entry) {
  std::string directory = entry.starts_with('/') ? "/" : ".";
  if (starts_with_drive_letter(entry)) {
    const std::string drive = to_lowercase(entry.substr(0, 1));
    directory = files.is_directory("/mnt/" + drive) ? "/mnt/" + drive : resolve_name_ignoring_case(files, "/", drive);
    if (!files.is_directory(directory)) {
      directory = "/";
    }
    entry.remove_prefix(2);
  }
  for (const std::string_view name : split_nonempty(entry, "\\/")) {
    directory = resolve_name_ignoring_case(files, directory, name);
  }
  return directory;
}

} // namespace

bool is_system_dll(std::string_view name) {
  static const auto k_patterns =
      read_csv_table("windows_dlls", [](const CsvReader& row) { return row.get_text("patterns"); });
  const std::string_view stem = name.substr(0, name.rfind('.'));
  return std::ranges::any_of(k_patterns,
                             [&](std::string_view patterns) { return matches_path_suffix(patterns, stem); });
}

std::vector<LibraryCandidate> list_dll_search_directories(const FileSystem& files, const Environment& environment,
                                                          const LinkMap& link_map) {
  std::vector<LibraryCandidate> directories = {
      {link_map.objects[0].origin, SearchPathKind::explicit_path, "the directory of " + link_map.objects[0].path}};
  const std::string* path = find_env_variable(environment, "PATH");
  if (path == nullptr) {
    return directories;
  }
  const bool has_windows_syntax =
      contains(*path, ";") || starts_with_drive_letter(trim_whitespace(replace_all(*path, "\"", "")));
  for (const std::string_view entry : split_nonempty(*path, has_windows_syntax ? ";" : ":")) {
    directories.push_back({translate_windows_path(files, trim_whitespace(replace_all(entry, "\"", ""))),
                           SearchPathKind::dll_path, std::string(entry)});
  }
  return directories;
}

std::string resolve_name_ignoring_case(const FileSystem& files, const std::string& directory, std::string_view name) {
  std::string exact_path = join_path(directory, name);
  if (files.exists(exact_path)) {
    return exact_path;
  }
  const std::string lowercase_name = to_lowercase(name);
  for (const DirectoryEntry& entry : files.list_or_empty(directory)) {
    if (to_lowercase(entry.name) == lowercase_name) {
      return join_path(directory, entry.name);
    }
  }
  return exact_path;
}

std::vector<std::string> list_fallback_dll_directories(const FileSystem& files, const Environment& environment,
                                                       const LinkMap& link_map) {
  std::vector<std::string> directories;
  // CUDA 13 moved its DLLs from bin to bin\x64.
  for (const LibraryCandidate& candidate : list_dll_search_directories(files, environment, link_map)) {
    append_all(directories, {resolve_name_ignoring_case(files, candidate.path, "x64"),
                             resolve_name_ignoring_case(files, candidate.path, "bin")});
  }
  for (const auto& [name, value] : environment) {
    if (name.starts_with("CUDA_PATH")) {
      append_all(directories,
                 {translate_windows_path(files, value + "/bin"), translate_windows_path(files, value + "/bin/x64")});
    }
  }
  return directories;
}

} // namespace cuvet
