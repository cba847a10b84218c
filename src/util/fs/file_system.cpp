#include "util/fs/file_system.hpp"

#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/os/wildcard.hpp"
#include "util/strings.hpp"

namespace cuvet {

std::optional<std::string> FileSystem::resolve_real_path(const std::string& path) const {
  constexpr int k_max_symlink_count = 40; // MAXSYMLINKS in Linux

  std::vector<std::string> pending_components;
  const auto push_components = [&](std::string_view text) {
    const auto components = split_nonempty(text, "/");
    pending_components.insert(pending_components.end(), components.rbegin(), components.rend());
  };
  push_components(path.starts_with('/') ? path : join_path(get_current_directory(), path));

  std::string real_path = "/";
  int symlink_count = 0;
  while (!pending_components.empty()) {
    const std::string name = std::move(pending_components.back());
    pending_components.pop_back();
    if (name == ".") {
      continue;
    }
    if (name == "..") {
      real_path = get_parent_directory(real_path);
    } else if (const auto target = read_symlink(join_path(real_path, name))) {
      if (++symlink_count > k_max_symlink_count) {
        return std::nullopt;
      }
      if (target->starts_with('/')) {
        real_path = "/";
      }
      push_components(*target);
    } else {
      real_path = join_path(real_path, name);
    }
  }
  return real_path;
}

// These functions call exists() first because the first exception in a process costs as much as a whole small check.

std::string FileSystem::read_or_empty(const std::string& path, size_t max_size) const {
  try {
    return exists(path) ? read(path, max_size) : "";
  } catch (const Error&) {
    return {};
  }
}

MappedFile FileSystem::map_or_empty(const std::string& path) const {
  try {
    return exists(path) ? map(path, AccessPattern::sequential) : MappedFile();
  } catch (const Error&) {
    return {};
  }
}

std::vector<DirectoryEntry> FileSystem::list_or_empty(const std::string& directory) const {
  try {
    return exists(directory) ? list(directory) : std::vector<DirectoryEntry>();
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> FileSystem::expand_glob(std::string_view pattern, std::string_view base_directory) const {
  constexpr size_t k_max_match_count = 100'000;
  // A build file may name a directory that the build creates, as in "obj/../*.cu", so a base resolves ".." as text.
  const auto resolve_match = [&](const std::string& path) {
    return base_directory.empty() && !path.empty() ? path : resolve_path_from(base_directory, path);
  };
  std::vector<std::string> paths = {pattern.starts_with('/') ? "/" : ""};
  for (const std::string_view component : split_nonempty(pattern, "/")) {
    const bool has_wildcard = component.find_first_of("*?[") != std::string_view::npos;
    std::vector<std::string> extended_paths;
    for (const std::string& path : paths) {
      if (!has_wildcard) {
        extended_paths.push_back(join_path(path, component));
      } else if (extended_paths.size() < k_max_match_count && is_directory(resolve_match(path))) {
        for (const DirectoryEntry& entry : list_or_empty(resolve_match(path))) {
          if (matches_file_name_glob(component, entry.name)) {
            extended_paths.push_back(join_path(path, entry.name));
          }
        }
      }
    }
    paths = std::move(extended_paths);
  }
  std::erase_if(paths, [&](const std::string& path) { return path.empty() || !exists(resolve_match(path)); });
  return paths;
}

std::string make_absolute_path(const FileSystem& files, std::string_view path) {
  return resolve_path_from(files.get_current_directory(), path);
}

} // namespace cuvet
