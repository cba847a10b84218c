#include "analysis/build/search_path_resolver.hpp"

#include "analysis/build/command_paths.hpp"
#include "cuda/library.hpp"
#include "cuda/toolkit.hpp"
#include "facts/buildfile/toolkit_headers.hpp"
#include "facts/toolkit/version_detection.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

struct LibraryDirectory {
  /// The flag that adds the directory. For a directory that is searched implicitly, the flag that links the library.
  const Flag* flag = nullptr;
  std::string name;
};

std::vector<LibraryDirectory> compute_library_order(const BuildScenario& scenario, const Flag* library_flag) {
  const CompileCommand& command = scenario.command;
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  const bool is_nvcc = command.compiler_driver == CompilerDriver::nvcc;
  std::vector<LibraryDirectory> directories;
  const auto add_flag_directories = [&](FlagKind kind) {
    for (const Flag& flag : command.flags) {
      if (flag.kind == kind) {
        directories.push_back({&flag, flag.value.str()});
      }
    }
  };
  add_flag_directories(FlagKind::library_directory);
  if (toolkit != nullptr && !toolkit->details.library_directory.empty() &&
      (is_nvcc || command.is_windows || command.build_system == BuildSystem::torch)) {
    directories.push_back({library_flag, toolkit->details.library_directory + "/stubs"});
    directories.push_back({library_flag, toolkit->details.library_directory});
  }
  add_flag_directories(FlagKind::env_library_directory);
  // An nvcc that is not installed would find its own libraries before those of the system.
  if (!command.is_windows && (toolkit != nullptr || !is_nvcc)) {
    for (const char* name :
         {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/local/lib", "/usr/lib"}) {
      directories.push_back({library_flag, name});
    }
  }
  return directories;
}

// For a library other than the runtime, only the major version is significant.
std::optional<Version> infer_library_cuda_version(const FileSystem& files, const std::string& path,
                                                  const LibraryInfo& info) {
  std::optional<Version> version;
  if (info.cuda_by_soname == "same") {
    version = parse_library_version(files.resolve_real_path(path).value_or(path));
  }
  const std::string directory = make_absolute_path(files, get_parent_directory(path));
  if (!version) {
    version = detect_cudart_version(files, directory);
  }
  if (!version) {
    const char* include_directory = path.ends_with(".lib") ? "../../include" : "../include";
    version = detect_headers_version(files, resolve_windows_path(files, directory, include_directory));
  }
  if (version && info.role != LibraryRole::runtime) {
    return Version(version->get_major());
  }
  return version;
}

// NVIDIA's open-source projects have headers with the same names as the toolkit's, but with another license notice.
bool has_toolkit_license_notice(const FileSystem& files, const std::string& path) {
  constexpr size_t k_notice_size = 512;
  const std::string notice = to_lowercase(files.read_or_empty(path, k_notice_size));
  return contains(notice, "nvidia corporation") && (contains(notice, "notice to ") || contains(notice, "proprietary"));
}

} // namespace

const SearchPathResolver::SearchDirectory& SearchPathResolver::load_directory(const CompileCommand& command,
                                                                              const std::string& name) {
  const auto [entry, is_new] =
      m_directory_cache.try_emplace(name.starts_with('/') ? name : command.directory + "/" + name);
  SearchDirectory& directory = entry->second;
  if (!is_new || contains(name, {&k_unknown_marker, 1})) {
    return directory;
  }
  directory.path = resolve_command_path(m_files, command, name);
  if (const auto status = directory.path.empty() ? std::nullopt : m_files.get_status(directory.path)) {
    directory.id = status->id;
    directory.toolkit_headers = list_toolkit_headers(m_files, directory.path);
  }
  return directory;
}

bool SearchPathResolver::is_toolkit_directory(const BuildScenario& scenario, const SearchDirectory& directory,
                                              std::string ToolkitDetails::* member) {
  const auto belongs_to = [&](const ToolkitInstallation* toolkit) {
    return toolkit != nullptr && directory.id && !(toolkit->details.*member).empty() &&
           load_directory(scenario.command, toolkit->details.*member).id == directory.id;
  };
  return belongs_to(scenario.toolkit.installation) || belongs_to(scenario.toolkit.replaced_installation);
}

// gcc searches -I, CPATH, then -isystem, and ignores an -I whose directory is also given with -isystem. A null entry
// is the -I that nvcc adds for the toolkit's headers.
std::vector<const Flag*> SearchPathResolver::compute_include_order(const BuildScenario& scenario) {
  const CompileCommand& command = scenario.command;
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  // gcc searches /usr/include last, even if it is given with -I.
  bool is_toolkit_system_directory =
      !command.is_windows && toolkit != nullptr && toolkit->details.include_directory == "/usr/include";
  std::vector<std::optional<FileId>> system_ids;
  for (const Flag& flag : command.flags) {
    if (flag.kind == FlagKind::system_include_directory && !command.is_windows) {
      const SearchDirectory& directory = load_directory(command, flag.value.str());
      system_ids.push_back(directory.id);
      is_toolkit_system_directory =
          is_toolkit_system_directory || is_toolkit_directory(scenario, directory, &ToolkitDetails::include_directory);
    }
  }
  const FlagKind toolkit_kind =
      is_toolkit_system_directory ? FlagKind::system_include_directory : FlagKind::include_directory;

  std::vector<const Flag*> order;
  for (const FlagKind kind :
       {FlagKind::include_directory, FlagKind::env_include_directory, FlagKind::system_include_directory}) {
    for (const Flag& flag : command.flags) {
      if (flag.kind != kind) {
        continue;
      }
      const SearchDirectory& directory = load_directory(command, flag.value.str());
      const bool is_ignored =
          kind != FlagKind::system_include_directory && directory.id && contains_value(system_ids, directory.id);
      if (directory.path != "/usr/include" && !is_ignored) {
        order.push_back(&flag);
      }
    }
    if (command.compiler_driver == CompilerDriver::nvcc && kind == toolkit_kind) {
      order.push_back(nullptr);
    }
  }
  return order;
}

bool SearchPathResolver::is_toolkit_include_flag(const BuildScenario& scenario, const Flag* flag) {
  if (flag == nullptr) {
    return true;
  }
  const SearchDirectory& directory = load_directory(scenario.command, flag->value.str());
  return is_toolkit_directory(scenario, directory, &ToolkitDetails::include_directory) ||
         (scenario.command.is_windows && !directory.id &&
          infer_cuda_version_from_path(flag->value.str()) == to_major_minor(scenario.get_cuda_version()));
}

std::optional<ShadowingFile> SearchPathResolver::detect_shadowing_header(const BuildScenario& scenario,
                                                                         const Flag& flag, std::string_view header) {
  const Version cuda = to_major_minor(scenario.get_cuda_version());
  const std::string path = join_path(load_directory(scenario.command, flag.value.str()).path, header);
  if (header == "cuda.h" || header == "cuda_runtime_api.h") {
    const auto [entry, is_new] = m_header_versions.try_emplace(path);
    if (is_new) {
      entry->second = read_header_cuda_version(m_files, path);
    }
    if (!entry->second || entry->second == cuda) {
      return std::nullopt;
    }
    return ShadowingFile{&flag, path, entry->second};
  }

  // The other headers state no version, so compare their size with that of the toolkit's header.
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  if (toolkit == nullptr) {
    return std::nullopt;
  }
  const auto toolkit_status = m_files.get_status(join_path(toolkit->details.include_directory, header));
  const auto status = m_files.get_status(path);
  if (!toolkit_status || !status || toolkit_status->size == status->size) {
    return std::nullopt;
  }
  // pip and conda install one release in several directories.
  if (detect_headers_version(m_files, get_parent_directory(path)) == cuda ||
      !has_toolkit_license_notice(m_files, path)) {
    return std::nullopt;
  }
  return ShadowingFile{&flag, path};
}

void SearchPathResolver::resolve_headers(BuildScenario& scenario) {
  if (!scenario.command.compiles) {
    return;
  }
  const std::vector<const Flag*> order = compute_include_order(scenario);
  const auto toolkit_position =
      std::ranges::find_if(order, [&](const Flag* flag) { return is_toolkit_include_flag(scenario, flag); });
  std::vector<std::string_view> resolved_headers;
  for (const Flag* flag : std::span(order.begin(), toolkit_position)) {
    const std::string& name = flag->value.str();
    const SearchDirectory& directory = load_directory(scenario.command, name);
    std::optional<ShadowingFile> shadowing_file;
    for (const std::string_view header : directory.toolkit_headers) {
      if (!shadowing_file && !contains_value(resolved_headers, header)) {
        shadowing_file = detect_shadowing_header(scenario, *flag, header);
      }
      resolved_headers.push_back(header);
    }
    if (directory.path.empty() && resolved_headers.empty() && !scenario.toolkit.is_requested() &&
        to_lowercase(name).ends_with("include")) {
      const auto version = infer_cuda_version_from_path(name);
      if (version && version != to_major_minor(scenario.get_cuda_version())) {
        shadowing_file = ShadowingFile{.flag = flag, .path = name, .version = version, .is_inferred_from_path = true};
      }
    }
    if (shadowing_file) {
      shadowing_file->shadows_toolkit_file = toolkit_position != order.end() || scenario.command.is_windows;
      scenario.shadowing_headers.push_back(std::move(*shadowing_file));
    }
  }
}

// `flag` is null for the runtime that nvcc links implicitly.
void SearchPathResolver::resolve_library(BuildScenario& scenario, const Flag* flag, const std::string& name) {
  const CompileCommand& command = scenario.command;
  for (const LibraryDirectory& entry : compute_library_order(scenario, flag)) {
    const SearchDirectory& directory = load_directory(command, entry.name);
    const std::string shared_path = command.is_windows ? resolve_windows_path(m_files, directory.path, name + ".lib")
                                                       : format("{}/lib{}.so", directory.path, name);
    const std::string path = m_files.exists(shared_path) ? shared_path : format("{}/lib{}.a", directory.path, name);
    const auto status = m_files.get_status(path);
    if (!directory.id || !status) {
      continue;
    }
    const LibraryInfo* info = cuvet::find_library("lib" + replace_all(name, "_static", ""));
    if (name == "cuda" && status->size == 0 && !contains(path, "/stubs/") && !command.is_windows) {
      scenario.empty_libcuda = ShadowingFile{entry.flag, path};
    } else if (info != nullptr && !info->cuda_by_soname.empty() && entry.flag != nullptr &&
               !directory.path.ends_with("/stubs") &&
               !is_toolkit_directory(scenario, directory, &ToolkitDetails::library_directory)) {
      const ToolkitComponent library{ComponentKind::runtime, path, infer_library_cuda_version(m_files, path, *info)};
      if (library.has_version_mismatch(scenario.get_cuda_version())) {
        scenario.shadowing_libraries.push_back(
            {.flag = entry.flag, .path = path, .version = library.version, .shadows_toolkit_file = entry.flag != flag});
      }
    }
    return;
  }
  if (flag != nullptr) {
    scenario.unresolved_libraries.push_back(flag);
  }
}

void SearchPathResolver::resolve_library_flag(BuildScenario& scenario, const Flag& flag) {
  const std::string& name = flag.value.str();
  if (name.starts_with("CUDA::")) {
    const ToolkitInstallation* toolkit = scenario.toolkit.installation;
    if (toolkit == nullptr ||
        !m_files.exists(format("{}/lib{}.so", toolkit->details.library_directory, get_text_after(name, "::")))) {
      scenario.unresolved_libraries.push_back(&flag);
    }
  } else if (name.ends_with("/libcuda.so")) {
    const auto status = m_files.get_status(resolve_command_path(m_files, scenario.command, name));
    if (status && status->size == 0) {
      scenario.empty_libcuda = ShadowingFile{&flag, name};
    }
  } else if (name.starts_with("cu") || name.starts_with("n") || name.starts_with("shr")) {
    // The name of every toolkit library has one of these prefixes.
    resolve_library(scenario, &flag, name);
  }
}

void SearchPathResolver::resolve_libraries(BuildScenario& scenario) {
  const CompileCommand& command = scenario.command;
  if (!command.links) {
    return;
  }
  for (const Flag& flag : command.flags) {
    const std::string& value = flag.value.str();
    if (flag.kind == FlagKind::library) {
      resolve_library_flag(scenario, flag);
    } else if (flag.kind == FlagKind::rpath && normalize_path(value).ends_with("/stubs")) {
      const std::string& path = load_directory(command, value).path;
      if (contains(to_lowercase(value), "cuda") || flag.value.has_unknown() || m_files.exists(path + "/libcuda.so")) {
        scenario.stub_rpaths.push_back({&flag, m_files.exists(path + "/libcuda.so.1")});
      }
    }
  }
  if (command.compiler_driver == CompilerDriver::nvcc && !command.has_option("cudart")) {
    resolve_library(scenario, nullptr, "cudart_static");
  }
}

} // namespace cuvet::project
