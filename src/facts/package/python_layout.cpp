#include "facts/package/python_layout.hpp"

#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

bool is_dist_info(const DirectoryEntry& entry) { return entry.name.ends_with(".dist-info"); }

bool is_interpreter_name(std::string_view name) {
  return matches_path_suffix("python python.exe python[23] python[23].[0-9] python[23].[0-9][0-9t] python3.[0-9][0-9]t",
                             name);
}

// The name of the versioned directory under `prefix`/lib, such as "python3.11".
std::string detect_python_version_directory(const FileSystem& files, const std::string& prefix) {
  const auto entries = files.list_or_empty(join_path(prefix, "lib"));
  const DirectoryEntry* entry = find_last(entries, [&](const DirectoryEntry& candidate) {
    return candidate.type == FileType::directory && candidate.name.starts_with("python") &&
           files.is_directory(join_path(prefix, "lib/" + candidate.name + "/site-packages"));
  });
  return entry != nullptr ? entry->name : "python3";
}

class PythonLayoutBuilder {
public:
  PythonLayoutBuilder(const FileSystem& files, const Environment& environment)
      : m_files(files), m_environment(environment) {
    if (const std::string* python_path = find_env_variable(environment, "PYTHONPATH")) {
      for (const std::string_view entry : split_nonempty(*python_path, ":")) {
        add_if_site_directory(std::string(entry));
      }
    }
    m_layout.pythonpath_directories = m_layout.site_directories;
  }

  PythonLayout build_for_environment(const std::string& prefix) && {
    const std::string versioned_name = detect_python_version_directory(m_files, prefix);
    const std::string pyvenv_text = m_files.read_or_empty(join_path(prefix, "pyvenv.cfg"));
    m_layout.prefix = prefix;
    m_layout.is_conda = m_files.is_directory(join_path(prefix, "conda-meta"));
    m_layout.interpreter_path = find_prefix_interpreter(prefix);
    if (!m_files.exists(join_path(prefix, "pyvenv.cfg"))) {
      add_user_site(versioned_name);
    }
    add_prefix_sites(prefix, versioned_name);
    if (to_lowercase(find_pyvenv_value(pyvenv_text, "include-system-site-packages")) == "true") {
      add_user_site(versioned_name);
      add_system_sites(get_parent_directory(find_pyvenv_value(pyvenv_text, "home")), versioned_name);
    }
    return std::move(m_layout);
  }

  PythonLayout build_for_installation(const std::string& interpreter, const std::string& real_path) && {
    const std::string directory = get_parent_directory(real_path);
    const std::string prefix = real_path.ends_with(".exe") ? directory : get_parent_directory(directory);
    const std::string versioned_name = contains(get_file_name(real_path), "3.")
                                           ? std::string(get_file_name(real_path))
                                           : detect_python_version_directory(m_files, prefix);
    m_layout.interpreter_path = interpreter;
    add_user_site(versioned_name);
    add_system_sites(prefix, versioned_name);
    return std::move(m_layout);
  }

  PythonLayout build_for_site_directory(const std::string& site_directory) && {
    add_site(site_directory);
    const std::string version_directory =
        get_parent_directory(m_files.resolve_real_path(site_directory).value_or(site_directory));
    const std::string prefix = get_parent_directory(get_parent_directory(version_directory));
    if (get_file_name(prefix) == ".local") {
      add_system_sites("/usr", std::string(get_file_name(version_directory)));
    }
    if (matches_glob("python*", get_file_name(version_directory))) {
      m_layout.interpreter_path = find_prefix_interpreter(prefix);
    }
    return std::move(m_layout);
  }

private:
  static std::string_view find_pyvenv_value(std::string_view pyvenv_text, std::string_view key) {
    for (const std::string_view line : split_nonempty(pyvenv_text, "\r\n")) {
      if (to_lowercase(trim_whitespace(line.substr(0, line.find('=')))).ends_with(key)) {
        return trim_whitespace(get_text_after(line, "="));
      }
    }
    return {};
  }

  std::string find_prefix_interpreter(const std::string& prefix) const {
    for (const char* name : {"bin/python", "bin/python3"}) {
      if (std::string path = join_path(prefix, name); m_files.exists(path)) {
        return path;
      }
    }
    return {};
  }

  // Returns false if `directory` does not exist or was already added.
  bool add_directory(const std::string& directory) {
    const auto status = m_files.get_status(directory);
    if (!status || status->type != FileType::directory || contains_value(m_seen_directory_ids, status->id)) {
      return false;
    }
    m_seen_directory_ids.push_back(status->id);
    m_layout.site_directories.push_back(directory);
    return true;
  }

  void add_if_site_directory(const std::string& directory) {
    if (is_site_directory(m_files.list_or_empty(directory))) {
      add_directory(directory);
    }
  }

  // Also adds the directories that its .pth files list, one per line.
  void add_site(const std::string& site_directory) {
    if (!add_directory(site_directory)) {
      return;
    }
    for (const DirectoryEntry& entry : m_files.list_or_empty(site_directory)) {
      if (!entry.name.ends_with(".pth")) {
        continue;
      }
      const std::string pth_text = m_files.read_or_empty(join_path(site_directory, entry.name));
      for (const std::string_view line : split_nonempty(pth_text, "\r\n")) {
        const std::string_view path = trim_whitespace(line);
        add_if_site_directory(line.starts_with('/') ? std::string(path) : join_path(site_directory, path));
      }
    }
  }

  void add_prefix_sites(const std::string& prefix, const std::string& versioned_name) {
    for (const char* pattern :
         {"lib/{}/site-packages", "lib64/{}/site-packages", "lib/{}/dist-packages", "Lib/site-packages"}) {
      add_site(join_path(prefix, replace_all(pattern, "{}", versioned_name)));
    }
  }

  void add_system_sites(const std::string& prefix, const std::string& versioned_name) {
    if (prefix == "/usr") {
      add_prefix_sites("/usr/local", versioned_name);
      add_site("/usr/lib/python3/dist-packages");
    }
    add_prefix_sites(prefix, versioned_name);
  }

  void add_user_site(const std::string& versioned_name) {
    const std::string* user_base = find_env_variable(m_environment, "PYTHONUSERBASE");
    const std::string* home = find_env_variable(m_environment, "HOME");
    const std::string* no_user_site = find_env_variable(m_environment, "PYTHONNOUSERSITE");
    if ((no_user_site == nullptr || no_user_site->empty()) && (user_base != nullptr || home != nullptr)) {
      add_site(format("{}/lib/{}/site-packages", user_base != nullptr ? *user_base : join_path(*home, ".local"),
                      versioned_name));
    }
  }

  const FileSystem& m_files;
  const Environment& m_environment;
  PythonLayout m_layout;
  std::vector<FileId> m_seen_directory_ids;
};

// A virtual environment's interpreter is a symlink to the base installation, so try `path` before its target.
std::optional<PythonLayout> find_interpreter_layout(const FileSystem& files, const std::string& path,
                                                    const Environment& environment) {
  const std::string real_path = files.resolve_real_path(path).value_or(path);
  for (const std::string& interpreter_path : {path, real_path}) {
    const std::string directory = get_parent_directory(interpreter_path);
    const bool is_in_bin = get_file_name(directory) == "bin" || get_file_name(directory) == "Scripts";
    for (const std::string& prefix :
         {directory, is_in_bin ? get_parent_directory(directory) : join_path(directory, "..")}) {
      if (is_environment_prefix(files.list_or_empty(prefix))) {
        return PythonLayoutBuilder(files, environment).build_for_environment(prefix);
      }
    }
  }
  if (files.read_or_empty(path, 2) == "#!") {
    return std::nullopt;
  }
  PythonLayout layout = PythonLayoutBuilder(files, environment).build_for_installation(path, real_path);
  return layout.site_directories.empty() ? std::nullopt : std::optional(std::move(layout));
}

} // namespace

bool is_environment_prefix(const std::vector<DirectoryEntry>& entries) {
  return std::ranges::any_of(
      entries, [](const DirectoryEntry& entry) { return entry.name == "pyvenv.cfg" || entry.name == "conda-meta"; });
}

bool is_site_directory(const std::vector<DirectoryEntry>& entries) {
  return std::ranges::any_of(entries, is_dist_info);
}

std::optional<PythonLayout> find_python_layout(const FileSystem& files, const std::string& path,
                                               const Environment& environment) {
  if (!files.is_directory(path)) {
    const bool is_interpreter = is_interpreter_name(get_file_name(path)) && files.exists(path);
    return is_interpreter ? find_interpreter_layout(files, path, environment) : std::nullopt;
  }
  const auto entries = files.list_or_empty(path);
  if (is_environment_prefix(entries)) {
    return PythonLayoutBuilder(files, environment).build_for_environment(path);
  }
  if (is_site_directory(entries)) {
    return PythonLayoutBuilder(files, environment).build_for_site_directory(path);
  }
  return std::nullopt;
}

std::vector<std::string> list_package_records(const FileSystem& files, const PythonLayout& layout) {
  std::vector<std::string> records;
  const auto add_records = [&](const std::string& directory, std::string_view suffix) {
    for (const DirectoryEntry& entry : files.list_or_empty(directory)) {
      if (entry.name.ends_with(suffix)) {
        records.push_back(join_path(directory, entry.name));
      }
    }
  };
  for (const std::string& site_directory : layout.site_directories) {
    add_records(site_directory, ".dist-info");
  }
  if (layout.is_conda) {
    add_records(join_path(layout.prefix, "conda-meta"), ".json");
  }
  return records;
}

} // namespace cuvet
