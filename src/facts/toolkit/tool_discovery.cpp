#include "facts/toolkit/tool_discovery.hpp"

#include "facts/toolkit/version_detection.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <utility>

namespace cuvet {
namespace {

std::string get_trimmed_variable(const Environment& environment, std::string_view name) {
  const std::string* value = find_env_variable(environment, name);
  return value != nullptr ? std::string(trim_whitespace(*value)) : "";
}

// Returns the entry of `toolkits` for `directory`, which is added if necessary, or null if it is not a toolkit.
ToolkitInstallation* find_or_add_toolkit(const FileSystem& files, const std::string& directory,
                                         std::vector<ToolkitInstallation>& toolkits) {
  const std::string root = resolve_toolkit_root(files, directory);
  for (ToolkitInstallation& toolkit : toolkits) {
    if (toolkit.path == root) {
      return &toolkit;
    }
  }
  auto new_toolkit = identify_toolkit(files, root);
  return new_toolkit ? &toolkits.emplace_back(std::move(*new_toolkit)) : nullptr;
}

std::vector<std::string> make_toolkit_search_globs(const Environment& environment) {
  std::vector<std::string> patterns = {"/usr/local/cuda*", "/opt/cuda*", "/usr",
                                       "/opt/nvidia/hpc_sdk/Linux*/2*/cuda/1*"};
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV"}) {
    const std::string prefix = escape_glob(get_trimmed_variable(environment, variable));
    if (!prefix.empty()) {
      append_all(patterns, {prefix, prefix + "/lib/python3*/site-packages/nvidia/cu1*",
                            prefix + "/lib/python3*/site-packages/nvidia/cuda_runtime"});
    }
  }
  for (const std::string& spack_root :
       {get_trimmed_variable(environment, "SPACK_ROOT"), get_trimmed_variable(environment, "HOME") + "/spack",
        std::string("/opt/spack")}) {
    const std::string platform_pattern = escape_glob(spack_root) + "/opt/spack/linux*";
    append_all(patterns, {platform_pattern + "/cuda-*", platform_pattern + "/gcc*/cuda-*"});
  }
  return patterns;
}

// The parent of the first LD_LIBRARY_PATH entry that has a libcudart, or empty.
std::string find_library_path_toolkit(const FileSystem& files, const Environment& environment) {
  const std::string library_path = get_trimmed_variable(environment, "LD_LIBRARY_PATH");
  for (const std::string_view entry : split_nonempty(library_path, ":")) {
    const std::string directory(entry);
    if (directory.starts_with('/') && detect_cudart_version(files, directory)) {
      return get_parent_directory(files.resolve_real_path(directory).value_or(""));
    }
  }
  return {};
}

// Most of these directories are not toolkits, so they count only if they have a bin/nvcc.
std::vector<std::string> list_candidate_directories(const FileSystem& files, const Environment& environment,
                                                    const std::vector<std::string>& extra_directories) {
  std::vector<std::string> directories = extra_directories;
  if (const std::string* home = find_env_variable(environment, "HOME")) {
    const std::string conda_prefixes = files.read_or_empty(*home + "/.conda/environments.txt");
    for (const std::string_view prefix : split_nonempty(conda_prefixes, "\r\n")) {
      directories.emplace_back(prefix);
    }
  }
  for (const std::string& directory : extra_directories) {
    const std::string real_path = files.resolve_real_path(directory).value_or(directory);
    append_all(directories, files.expand_glob(escape_glob(real_path) + "/*"));
  }
  return directories;
}

} // namespace

std::string get_program_search_path(const Environment& environment) {
  const std::string* path = find_env_variable(environment, "PATH");
  return path != nullptr ? *path : "/usr/local/bin:/usr/bin";
}

std::string find_program(const FileSystem& files, std::string_view search_path, std::string_view program) {
  if (contains(program, "/")) {
    return std::string(files.exists(std::string(program)) ? program : "");
  }
  for (const std::string_view directory : split_nonempty(search_path, ":")) {
    std::string path = join_path(directory, program);
    if (!contains(directory, "ccache") && files.exists(path) && !files.is_directory(path)) {
      return path;
    }
  }
  return {};
}

std::string find_active_toolkit_root(const FileSystem& files, std::string_view search_path) {
  const std::string nvcc_path = find_program(files, search_path, "nvcc");
  return nvcc_path.empty() ? "" : resolve_nvcc_toolkit_root(files, nvcc_path);
}

std::vector<ToolkitInstallation> discover_toolkits(const FileSystem& files, const Environment& environment,
                                                   const std::vector<std::string>& extra_directories) {
  std::vector<ToolkitInstallation> toolkits;
  for (const std::string& pattern : make_toolkit_search_globs(environment)) {
    for (const std::string& directory : files.expand_glob(pattern)) {
      find_or_add_toolkit(files, directory, toolkits);
    }
  }

  const auto add_reference = [&](const char* variable, const std::string& directory) {
    if (directory.empty()) {
      return;
    }
    if (ToolkitInstallation* toolkit = find_or_add_toolkit(files, directory, toolkits)) {
      toolkit->referencing_variables.emplace_back(variable);
    }
  };
  const std::string search_path = get_program_search_path(environment);
  add_reference("PATH", find_active_toolkit_root(files, search_path));
  add_reference("CUDA_HOME", get_trimmed_variable(environment, "CUDA_HOME"));
  add_reference("LD_LIBRARY_PATH", find_library_path_toolkit(files, environment));

  for (const std::string_view directory : split_nonempty(search_path, ":")) {
    if (const std::string nvcc_path = join_path(directory, "nvcc"); files.exists(nvcc_path)) {
      find_or_add_toolkit(files, resolve_nvcc_toolkit_root(files, nvcc_path), toolkits);
    }
  }
  for (const std::string& directory : list_candidate_directories(files, environment, extra_directories)) {
    if (files.exists(directory + "/bin/nvcc")) {
      find_or_add_toolkit(files, directory, toolkits);
    }
  }
  return toolkits;
}

std::vector<ToolkitInstallation> read_toolkit_installations(const FileSystem& files, const Environment& environment,
                                                            const std::vector<std::string>& extra_directories) {
  std::vector<ToolkitInstallation> toolkits = discover_toolkits(files, environment, extra_directories);
  for (ToolkitInstallation& toolkit : toolkits) {
    read_toolkit_details(files, toolkit);
  }
  // Among equal versions, select_toolkit_installation takes the first, which must be the active toolkit.
  std::ranges::stable_sort(toolkits, {}, [](const ToolkitInstallation& toolkit) {
    return std::pair(toolkit.full_version, !toolkit.is_referenced_by("PATH"));
  });
  return toolkits;
}

} // namespace cuvet
