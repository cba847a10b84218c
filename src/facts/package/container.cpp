#include "facts/package/container.hpp"

#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr const char* k_compat_directory = "/usr/local/cuda/compat";

void read_ld_so_conf(const FileSystem& files, const std::string& path, std::vector<std::string>& visited_paths,
                     std::vector<LibraryCandidate>& directories) {
  constexpr size_t k_max_file_count = 256;
  if (contains_value(visited_paths, path) || visited_paths.size() >= k_max_file_count) {
    return;
  }
  visited_paths.push_back(path);
  const std::string text = files.read_or_empty(path);
  for (const std::string_view raw_line : split_nonempty(text, "\r\n")) {
    const std::string_view line = trim_whitespace(raw_line.substr(0, raw_line.find('#')));
    if (line.starts_with('/')) {
      directories.push_back({std::string(line.substr(0, std::max<size_t>(line.find_last_not_of('/') + 1, 1))),
                             SearchPathKind::ld_cache, path});
    } else if (line.starts_with("include")) {
      const std::string_view argument = trim_whitespace(get_text_after(line, "include"));
      const std::string pattern =
          argument.starts_with('/') ? std::string(argument) : join_path(get_parent_directory(path), argument);
      for (const std::string& included_path : files.expand_glob(pattern)) {
        read_ld_so_conf(files, included_path, visited_paths, directories);
      }
    }
  }
}

std::string detect_driver_mount_directory(const FileSystem& files) {
  if (!files.exists("/etc/debian_version") && files.is_directory("/usr/lib64") &&
      !files.is_directory("/usr/lib/x86_64-linux-gnu")) {
    return "/usr/lib64";
  }
  return files.is_directory("/usr/lib/aarch64-linux-gnu") ? "/usr/lib/aarch64-linux-gnu" : "/usr/lib/x86_64-linux-gnu";
}

} // namespace

Container Container::read(BinaryCache& binaries, std::string name, ContainerImageConfig image_config) {
  const FileSystem& files = binaries.get_file_system();
  Container container{.name = std::move(name),
                      .config = std::move(image_config),
                      .driver_directory = detect_driver_mount_directory(files)};
  for (const std::string& argument : container.config.command) {
    if (container.entry_point_name.empty()) {
      container.entry_point_name = argument;
      container.entry_point_path = find_container_command(files, container.config, argument);
      continue;
    }
    for (const std::string_view token : split_nonempty(argument, " \t;&|")) {
      if (std::string path = find_container_command(files, container.config, token); !path.empty()) {
        container.launched_program_paths.push_back(std::move(path));
      }
    }
  }

  if (!container.entry_point_path.empty()) {
    container.entry_point_error = find_entry_point_error(binaries, container.config, container.entry_point_path);
  }

  // The container toolkit creates a default ld.so.conf in an image that has none.
  std::vector<std::string> visited_paths;
  for (const std::string& path :
       files.expand_glob(files.exists("/etc/ld.so.conf") ? "/etc/ld.so.conf" : "/etc/ld.so.conf.d/*")) {
    read_ld_so_conf(files, path, visited_paths, container.ld_cache_directories);
  }
  std::vector<std::string> compat_paths = files.expand_glob(join_path(k_compat_directory, "libcuda.so.*"));
  std::erase_if(compat_paths,
                [](const std::string& path) { return !matches_glob("libcuda.so.*.*", get_file_name(path)); });
  container.compat_libcuda = compat_paths.size() == 1 ? &binaries.read(compat_paths[0]) : nullptr;
  return container;
}

bool Container::uses_compat_libcuda(const std::optional<Driver>& host_driver) const {
  if (compat_libcuda == nullptr || !compat_libcuda->driver || !compat_libcuda->library_version || !host_driver) {
    return false;
  }
  const Version compat_version = *compat_libcuda->library_version;
  const Version host_version = host_driver->version.value_or(host_driver->branch);
  const auto& branches = compat_libcuda->driver->kernel_module_branches;
  const bool is_newer = branches && host_version.has_minor() ? compat_version > host_version
                                                             : compat_version.get_major() > host_version.get_major();
  return is_newer && (!branches || contains_value(*branches, host_version.get_major()));
}

ContainerInjection Container::compute_injection(const std::optional<Driver>& host_driver,
                                                const Environment& environment) const {
  const std::string* capabilities = find_env_variable(environment, "NVIDIA_DRIVER_CAPABILITIES");
  const auto requested =
      capabilities != nullptr ? split_nonempty(*capabilities, ", ") : std::vector<std::string_view>();
  const bool mounts_libcuda =
      requested.empty() || contains_value(requested, "compute") || contains_value(requested, "all");
  ContainerInjection injection{.driver_directory = mounts_libcuda ? driver_directory : ""};
  if (uses_compat_libcuda(host_driver) && !injection.driver_directory.empty()) {
    injection.cache_directories.push_back(
        {k_compat_directory, SearchPathKind::ld_cache, std::string(k_compat_hook_source)});
  }
  append_all(injection.cache_directories, ld_cache_directories);
  return injection;
}

} // namespace cuvet
