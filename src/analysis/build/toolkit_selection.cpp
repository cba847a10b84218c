#include "analysis/build/toolkit_selection.hpp"

#include "analysis/build/command_paths.hpp"
#include "cuda/cuda_version.hpp"
#include "cuda/library.hpp"
#include "cuda/toolkit.hpp"
#include "facts/buildfile/msbuild/msbuild.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "facts/toolkit/version_detection.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

ToolkitSelection make_toolkit_selection(const ToolkitInstallation* installation, SelectionReason reason,
                                        ToolkitLookupError error_if_null = ToolkitLookupError::none) {
  if (installation == nullptr) {
    return {.lookup_error = error_if_null};
  }
  return {.version = installation->full_version, .installation = installation, .reason = reason};
}

const ToolkitInstallation* find_nvcc_toolkit(const BuildMachine& machine, const std::string& nvcc_path) {
  if (nvcc_path.empty()) {
    return nullptr;
  }
  return machine.find_toolkit_in(resolve_nvcc_toolkit_root(machine.get_files(), nvcc_path));
}

std::string get_default_toolkit_directory(const Environment& environment, BuildSystem build_system) {
  for (const char* variable : {build_system == BuildSystem::python ? "CUDAHOME" : "CUDA_PATH", "CUDA_HOME"}) {
    if (const std::string* directory = find_env_variable(environment, variable)) {
      return *directory;
    }
  }
  return "/usr/local/cuda";
}

// For a project that specifies no toolkit.
ToolkitSelection select_default_toolkit(const BuildMachine& machine, const CompileCommand& command) {
  const ToolkitInstallation* active_toolkit = machine.find_active_toolkit(command.search_path);
  if (active_toolkit != nullptr || !find_program(machine.get_files(), command.search_path, "nvcc").empty()) {
    return make_toolkit_selection(active_toolkit, SelectionReason::on_path, ToolkitLookupError::version_unknown);
  }
  // CMake, torch and clang also search the default directory. A literal "nvcc" is searched for only on PATH.
  const ToolkitInstallation* default_toolkit = nullptr;
  if (command.program.str() != "nvcc" || command.build_system == BuildSystem::cmake ||
      command.compiler_driver == CompilerDriver::clang) {
    default_toolkit =
        machine.find_toolkit_in(get_default_toolkit_directory(machine.get_environment(), command.build_system));
  }
  const bool is_search_conclusive = command.program.is_certain() && !command.is_windows;
  return make_toolkit_selection(default_toolkit, SelectionReason::default_directory,
                                is_search_conclusive ? ToolkitLookupError::nvcc_not_on_path
                                                     : ToolkitLookupError::version_unknown);
}

void detect_missing_import(const FileSystem& files, const CompileCommand& command, ToolkitSelection& selection) {
  for (const Flag& flag : command.flags) {
    if (flag.kind != FlagKind::toolkit_import || !flag.value.is_certain()) {
      continue;
    }
    const std::string path = resolve_command_path(files, command, flag.value.str());
    if (path.empty() || files.exists(path) || !files.is_directory(get_parent_directory(path))) {
      continue;
    }
    selection.lookup_error = ToolkitLookupError::import_missing;
    selection.missing_import_flag = &flag;
    for (const DirectoryEntry& entry : files.list_or_empty(get_parent_directory(path))) {
      const TrackedString version = extract_import_toolkit_version(TrackedString(entry.name));
      if (!version.empty() && to_lowercase(entry.name).ends_with(".props")) {
        selection.importable_versions.push_back(version.str());
      }
    }
    return;
  }
}

// For a project that specifies the path of nvcc, or imports a CUDA version in Visual Studio.
ToolkitSelection select_named_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                      const std::string& nvcc_path, std::optional<Version> imported_version) {
  const FileSystem& files = machine.get_files();
  const bool is_installed =
      !nvcc_path.empty() &&
      (files.exists(nvcc_path) ||
       (command.is_windows && files.is_directory(get_parent_directory(get_parent_directory(nvcc_path)))));
  ToolkitSelection selection{.installation = is_installed ? find_nvcc_toolkit(machine, nvcc_path) : nullptr,
                             .reason = SelectionReason::named_by_project};
  if (selection.installation != nullptr) {
    selection.version = selection.installation->full_version;
  } else {
    selection.version = imported_version ? imported_version : infer_cuda_version_from_path(command.program.str());
  }
  // On Windows, a variable that is not visible from here may point to the toolkit.
  if (!is_installed && !command.is_windows) {
    selection.lookup_error = ToolkitLookupError::named_nvcc_missing;
  } else if (!selection.version) {
    selection.lookup_error = ToolkitLookupError::version_unknown;
  }
  detect_missing_import(files, command, selection);
  return selection;
}

ToolkitSelection select_project_toolkit(const BuildMachine& machine, const CompileCommand& command) {
  const FileSystem& files = machine.get_files();
  const std::string& program = command.program.str();
  const Flag* version_flag =
      command.build_system == BuildSystem::msbuild ? command.find_last_flag(FlagKind::toolkit_version) : nullptr;
  const auto imported_version = version_flag != nullptr ? Version::parse(version_flag->value.str()) : std::nullopt;
  const bool is_path = command.program.is_certain() && program.find_first_of("/\\") != std::string::npos;
  if (is_path || imported_version) {
    return select_named_toolkit(machine, command, is_path ? resolve_command_path(files, command, program) : "",
                                imported_version);
  }
  if (command.program.is_certain() && program.starts_with("nvcc-")) {
    return make_toolkit_selection(find_nvcc_toolkit(machine, find_program(files, command.search_path, program)),
                                  SelectionReason::named_by_project, ToolkitLookupError::named_nvcc_missing);
  }
  return select_default_toolkit(machine, command);
}

// The toolkit that contains an include or library directory of `command`; of several, preferably `active_toolkit`.
const ToolkitInstallation* find_referenced_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                                   const ToolkitInstallation* active_toolkit) {
  const ToolkitInstallation* referenced_toolkit = nullptr;
  for (const Flag& flag : command.flags) {
    if (flag.kind < FlagKind::include_directory || flag.kind > FlagKind::library_directory ||
        !flag.value.is_certain()) {
      continue;
    }
    const std::string root = get_parent_directory(resolve_command_path(machine.get_files(), command, flag.value.str()));
    if (root.empty() || root == "/usr" || !machine.get_files().exists(root + "/bin/nvcc")) {
      continue;
    }
    const ToolkitInstallation* toolkit = machine.find_toolkit_in(root);
    if (toolkit != nullptr &&
        (referenced_toolkit == nullptr || (active_toolkit != nullptr && toolkit->path == active_toolkit->path))) {
      referenced_toolkit = toolkit;
    }
  }
  return referenced_toolkit;
}

bool uses_cuda_headers_or_libraries(const FileSystem& files, const CompileCommand& command) {
  return std::ranges::any_of(command.flags, [&](const Flag& flag) {
    if (flag.kind == FlagKind::library) {
      return find_library("lib" + flag.value.str()) != nullptr;
    }
    return flag.kind == FlagKind::include_directory &&
           detect_headers_version(files, resolve_command_path(files, command, flag.value.str())).has_value();
  });
}

// A `version` without a minor means the newest known release of that major.
Version complete_minor_version(Version version) {
  const ToolkitInfo* newest_info = find_last(
      get_known_toolkits(), [&](const ToolkitInfo& info) { return info.cuda.get_major() == version.get_major(); });
  return version.has_minor() || newest_info == nullptr ? version : newest_info->cuda;
}

ToolkitSelection apply_requested_version(const BuildMachine& machine, ToolkitSelection project_selection,
                                         std::optional<Version> requested_version) {
  if (!requested_version) {
    return project_selection;
  }
  const ToolkitInstallation* installation = project_selection.installation;
  if (installation == nullptr || !matches_version_prefix(installation->full_version, *requested_version)) {
    installation = select_toolkit_installation(machine.get_toolkits(), *requested_version);
  }
  if (installation != nullptr && !installation->has_nvcc) {
    installation = nullptr;
  }
  return {.version = installation != nullptr ? installation->full_version : complete_minor_version(*requested_version),
          .installation = installation,
          .replaced_installation = project_selection.installation,
          .reason = SelectionReason::requested};
}

} // namespace

ToolkitSelection select_command_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                        std::optional<Version> requested_version) {
  return apply_requested_version(machine, select_project_toolkit(machine, command), requested_version);
}

ToolkitSelection select_host_command_toolkit(const BuildMachine& machine, const CompileCommand& command,
                                             std::optional<Version> requested_version) {
  const ToolkitInstallation* active_toolkit = machine.find_active_toolkit(command.search_path);
  if (const ToolkitInstallation* toolkit = find_referenced_toolkit(machine, command, active_toolkit)) {
    return apply_requested_version(machine, make_toolkit_selection(toolkit, SelectionReason::named_by_headers),
                                   requested_version);
  }
  if (active_toolkit != nullptr && uses_cuda_headers_or_libraries(machine.get_files(), command)) {
    return apply_requested_version(machine, make_toolkit_selection(active_toolkit, SelectionReason::on_path),
                                   requested_version);
  }
  return {};
}

} // namespace cuvet::project
