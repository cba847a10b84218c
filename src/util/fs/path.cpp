#include "util/fs/path.hpp"

#include "util/strings.hpp"

#include <filesystem>

namespace cuvet {

std::string get_parent_directory(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) {
    return ".";
  }
  return slash == 0 ? "/" : std::string(path.substr(0, slash));
}

std::string join_path(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.empty() && !path.ends_with('/')) {
    path += '/';
  }
  path += name;
  return path;
}

std::string normalize_path(std::string_view path) {
  std::vector<std::string> components;
  for (const std::string_view component : split_nonempty(path, "/")) {
    if (component == ".." && !components.empty() && components.back() != "..") {
      components.pop_back();
    } else if (component != ".") {
      components.emplace_back(component);
    }
  }
  if (path.starts_with('/')) {
    return "/" + join_strings(components, "/");
  }
  return components.empty() ? "." : join_strings(components, "/");
}

std::string resolve_path_from(std::string_view directory, std::string_view path) {
  return path.starts_with('/') ? normalize_path(path) : normalize_path(join_path(directory, path));
}

std::string make_relative_path(std::string_view path, std::string_view base_directory) {
  return std::filesystem::path(path).lexically_relative(base_directory).string();
}

bool is_subpath(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory.ends_with('/') || path[directory.size()] == '/');
}

std::string find_common_directory(std::string_view first_path, std::string_view second_path) {
  std::string directory(first_path);
  while (!is_subpath(second_path, directory) && directory.size() > 1) {
    directory = get_parent_directory(directory);
  }
  return directory;
}

bool has_drive_letter(std::string_view path) { return path.size() >= 2 && is_letter(path[0]) && path[1] == ':'; }

std::string get_program_name(std::string_view path) {
  constexpr std::string_view k_suffix = ".exe";
  std::string name = to_lowercase(path.substr(path.find_last_of("/\\") + 1));
  if (name.ends_with(k_suffix)) {
    name.resize(name.size() - k_suffix.size());
  }
  return name;
}

} // namespace cuvet
