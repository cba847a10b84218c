#include "facts/toolkit/toolkit_switch.hpp"

#include "facts/toolkit/tool_discovery.hpp"
#include "facts/toolkit/version_detection.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr std::string_view k_saved_value_prefix = "CUVET_BEFORE_";
constexpr std::string_view k_added_entry_prefix = "CUVET_ADDED_";
// The saved value of a variable that was unset. Any other saved value starts with "=".
constexpr std::string_view k_unset_marker = "unset";
constexpr auto k_path_list_variables =
    std::to_array<std::string_view>({"PATH", "LD_LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                     "LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"});

std::optional<std::string> get_optional_variable(const Environment& environment, std::string_view name) {
  const std::string* value = find_env_variable(environment, name);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

void set_or_unset_variable(Environment& environment, const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    environment[name] = *value;
  } else {
    environment.erase(name);
  }
}

std::vector<std::string> split_path_list(std::string_view path_list) {
  if (path_list.empty()) {
    return {};
  }
  const auto entries = split_string(path_list, ":");
  return {entries.begin(), entries.end()};
}

// The root of the toolkit that contains `entry`, or empty. /usr, /usr/local and conda environments do not count: they
// also contain other programs, so a switch must keep their entries.
std::string find_dedicated_toolkit_root(const FileSystem& files, const std::string& entry) {
  constexpr int k_max_depth = 4;
  if (!entry.starts_with('/')) {
    return {};
  }
  std::string directory = files.resolve_real_path(entry).value_or("/");
  for (int depth = 0; depth <= k_max_depth && directory != "/"; ++depth) {
    // A compat directory contains driver libraries, which are not part of the toolkit.
    if (get_file_name(directory).starts_with("compat")) {
      return {};
    }
    if (files.exists(directory + "/bin/nvcc") && !files.read_symlink(directory + "/bin/nvcc")) {
      const bool is_shared =
          directory == "/usr" || directory == "/usr/local" || files.exists(directory + "/bin/python3");
      return is_shared || !detect_version_without_nvcc(files, directory) ? "" : directory;
    }
    directory = get_parent_directory(directory);
  }
  return {};
}

// Removes `added_entry` from `current_list`, and inserts each entry that the switch removed from `saved_list` before
// the entry that followed it.
std::optional<std::string> restore_path_list(const FileSystem& files, const std::string& current_list,
                                             const std::optional<std::string>& saved_list,
                                             const std::string& added_entry) {
  std::vector<std::string> entries = split_path_list(current_list);
  if (const auto position = std::ranges::find(entries, added_entry);
      !added_entry.empty() && position != entries.end()) {
    entries.erase(position);
  }
  const std::vector<std::string> saved_entries = split_path_list(saved_list.value_or(""));
  size_t insert_index = entries.size();
  for (auto entry = saved_entries.rbegin(); entry != saved_entries.rend(); ++entry) {
    const auto insert_position = entries.begin() + static_cast<ptrdiff_t>(insert_index);
    const bool is_toolkit_entry = *entry == added_entry || !find_dedicated_toolkit_root(files, *entry).empty();
    if (is_toolkit_entry && std::ranges::count(entries, *entry) < std::ranges::count(saved_entries, *entry)) {
      entries.insert(insert_position, *entry);
      continue;
    }
    const auto match = std::find(std::make_reverse_iterator(insert_position), entries.rend(), *entry);
    if (match != entries.rend()) {
      insert_index = static_cast<size_t>(entries.rend() - match - 1);
    }
  }
  if (entries.empty() && !saved_list) {
    return std::nullopt;
  }
  return join_strings(entries, ":");
}

void set_variable_with_backup(Environment& environment, const std::string& name,
                              const std::optional<std::string>& value, const std::string& added_entry = "") {
  const auto old_value = get_optional_variable(environment, name);
  if (value == old_value) {
    return;
  }
  environment[std::string(k_saved_value_prefix) + name] = old_value ? "=" + *old_value : std::string(k_unset_marker);
  set_or_unset_variable(environment, std::string(k_added_entry_prefix) + name,
                        added_entry.empty() ? std::nullopt : std::optional(added_entry));
  set_or_unset_variable(environment, name, value);
}

// The entry to prepend to `variable`, or empty for none.
std::string compute_toolkit_path_entry(std::string_view variable, const ToolkitInstallation& toolkit,
                                       bool replaces_other_toolkit) {
  if (variable == "PATH") {
    return toolkit.path + "/bin";
  }
  // Debian's headers and libraries are on the default search paths.
  if (toolkit.layout == ToolkitLayout::debian || (variable != "LD_LIBRARY_PATH" && !replaces_other_toolkit)) {
    return {};
  }
  if (variable == "LD_LIBRARY_PATH" || variable == "LIBRARY_PATH") {
    return toolkit.details.library_directory;
  }
  if (variable == "CPATH" || variable.ends_with("INCLUDE_PATH")) {
    return toolkit.details.include_directory;
  }
  return variable == "CMAKE_PREFIX_PATH" ? toolkit.path : "";
}

void switch_path_list(const FileSystem& files, Environment& environment, std::string_view variable,
                      const ToolkitInstallation& toolkit) {
  const std::string path_list = variable == "PATH" ? get_program_search_path(environment)
                                                   : get_optional_variable(environment, variable).value_or("");
  const std::vector<std::string> removed_entries = find_other_toolkit_entries(files, path_list, toolkit);
  std::vector<std::string> entries = split_path_list(path_list);
  std::erase_if(entries, [&](const std::string& entry) { return contains_value(removed_entries, entry); });

  std::string added_entry = compute_toolkit_path_entry(variable, toolkit, !removed_entries.empty());
  // Prepending /usr/bin or an environment's bin would shadow other programs, so do it only if nvcc requires it.
  if (variable == "PATH" && find_program(files, join_strings(entries, ":"), "nvcc") == added_entry + "/nvcc") {
    added_entry.clear();
  }
  if (!added_entry.empty()) {
    entries.insert(entries.begin(), added_entry);
  } else if (removed_entries.empty()) {
    return;
  }
  set_variable_with_backup(environment, std::string(variable),
                           entries.empty() ? std::nullopt : std::optional(join_strings(entries, ":")), added_entry);
}

} // namespace

Environment make_toolkit_variables(const ToolkitInstallation& toolkit) {
  return {{"CUDA_HOME", toolkit.path},
          {"CUDA_PATH", toolkit.path},
          {"CUDAToolkit_ROOT", toolkit.path},
          {"CUDACXX", toolkit.path + "/bin/nvcc"}};
}

std::vector<std::string> find_other_toolkit_entries(const FileSystem& files, std::string_view path_list,
                                                    const ToolkitInstallation& toolkit) {
  std::vector<std::string> entries = split_path_list(path_list);
  std::erase_if(entries, [&](const std::string& entry) {
    const std::string root = find_dedicated_toolkit_root(files, entry);
    return root.empty() || root == toolkit.path;
  });
  return entries;
}

Environment restore_original_environment(const FileSystem& files, Environment environment) {
  const Environment switched_environment = environment;
  for (const auto& [backup_name, backup_value] : switched_environment) {
    if (!backup_name.starts_with(k_saved_value_prefix)) {
      continue;
    }
    const std::string name = backup_name.substr(k_saved_value_prefix.size());
    const std::string added_entry_name = std::string(k_added_entry_prefix) + name;
    std::optional<std::string> value;
    if (backup_value != k_unset_marker) {
      value = get_text_after(backup_value, "=");
    }
    if (contains_value(k_path_list_variables, name)) {
      value = restore_path_list(files, get_optional_variable(environment, name).value_or(""), value,
                                get_optional_variable(environment, added_entry_name).value_or(""));
    }
    set_or_unset_variable(environment, name, value);
    environment.erase(backup_name);
    environment.erase(added_entry_name);
  }
  return environment;
}

Environment apply_toolkit_switch(const FileSystem& files, const Environment& environment,
                                 const ToolkitInstallation& toolkit, bool with_library_path) {
  if (contains(toolkit.path, ":")) {
    throw Error("{} has a colon in its name, so it cannot be a PATH entry", toolkit.path);
  }
  Environment result = restore_original_environment(files, environment);
  for (const auto& [name, value] : make_toolkit_variables(toolkit)) {
    set_variable_with_backup(result, name, value);
  }
  if (result.contains("CUDA_ROOT")) {
    set_variable_with_backup(result, "CUDA_ROOT", toolkit.path);
  }
  for (const std::string_view variable : k_path_list_variables) {
    if (variable != "LD_LIBRARY_PATH" || with_library_path) {
      switch_path_list(files, result, variable, toolkit);
    }
  }
  return result;
}

} // namespace cuvet
