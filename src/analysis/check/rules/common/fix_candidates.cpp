#include "analysis/check/rules/common/fix_candidates.hpp"

#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "cuda/install_commands.hpp"
#include "cuda/toolkit.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

std::vector<std::string> split_path_variable(const Scenario& scenario, std::string_view name,
                                             std::string_view separators) {
  const std::string* value = find_env_variable(scenario.environment, name);
  if (value == nullptr || value->empty()) {
    return {};
  }
  const auto entries = split_string(*value, separators);
  return {entries.begin(), entries.end()};
}

std::string format_rebuild_target(const Scenario& scenario, const std::string& path) {
  return path == scenario.get_path() ? "" : format(" {}", get_file_name(path));
}

// A rebuild must keep the existing architectures of a binary that was built for several.
bool has_multiple_archs(const Binary& binary) {
  return std::ranges::any_of(binary.modules, [](const Module& module) {
    return std::ranges::any_of(
        module.images, [&](const FatbinEntry& image) { return image.arch.number != module.images[0].arch.number; });
  });
}

// The next LD_LIBRARY_PATH entry may have the same problem, so each candidate removes one more entry than the last.
FixCandidates propose_library_path_removals(const Scenario& scenario, const LibraryLookup& lookup) {
  FixCandidates candidates;
  auto entries = split_path_variable(scenario, "LD_LIBRARY_PATH", ":;");
  std::vector<std::string> removed_entries;
  std::vector<LibraryCandidate> libraries = {lookup.candidate};
  append_all(libraries, lookup.shadowed);
  for (const LibraryCandidate& library : libraries) {
    if (library.path_kind != SearchPathKind::library_path) {
      continue;
    }
    std::erase_if(entries,
                  [&](const std::string& entry) { return entry == library.source || entry == library.source + "/"; });
    removed_entries.push_back(library.source.empty() ? "the empty entry" : library.source);
    candidates.push_back(propose_set_variable(format("remove {} from LD_LIBRARY_PATH", format_list(removed_entries)),
                                              "LD_LIBRARY_PATH", entries));
    candidates.back().is_fallback = candidates.size() > 1;
  }
  return candidates;
}

FixCandidates propose_ld_cache_removals(const Scenario& scenario, const LibraryLookup& lookup) {
  FixCandidates candidates;
  if (lookup.shadowed.back().path_kind == SearchPathKind::injected) {
    auto entries = split_path_variable(scenario, "LD_LIBRARY_PATH", ":;");
    entries.insert(entries.begin(), get_parent_directory(lookup.shadowed.back().path));
    candidates.push_back(propose_set_variable("put the host's driver first in the container's LD_LIBRARY_PATH",
                                              "LD_LIBRARY_PATH", entries));
  }
  const LibraryCandidate& library = lookup.candidate;
  const std::string directory = get_parent_directory(library.path);
  if (library.source == k_compat_hook_source) {
    candidates.push_back({format("remove {} from the image", directory)});
  } else {
    candidates.push_back({format("remove {} from {}, then run ldconfig", directory,
                                 library.source.empty() ? "/etc/ld.so.conf.d" : library.source)});
  }
  return candidates;
}

// An open range ("or newer") must end at the last driver branch that supports every GPU of the host.
std::string format_driver_range(const Scenario& scenario, Version branch, std::string_view qualifier) {
  Version last_branch = get_newest_known_driver();
  for (const Gpu& gpu : scenario.gpu_selection.gpus) {
    last_branch = std::min(last_branch, Driver::make_newest_for_gpu(gpu.model.arch.value_or(Arch())).branch);
  }
  if (qualifier.empty() || last_branch == get_newest_known_driver()) {
    return std::string(qualifier);
  }
  return last_branch == branch ? ", the last for this GPU" : " or newer, up to " + last_branch.str();
}

// Empty if the driver is installed in the system that runs the program.
std::string_view format_driver_location(const Scenario& scenario) {
  if (scenario.host.platform == HostPlatform::wsl || !scenario.process.link_map.platform.is_elf()) {
    return " in Windows";
  }
  return scenario.host.is_container ? " on the host" : "";
}

} // namespace

FixCandidate propose_set_variable(std::string summary, const std::string& name,
                                  const std::vector<std::string>& entries) {
  if (entries.empty()) {
    return {std::move(summary), "unset " + name, ScenarioOverride{.variables = {{name, std::nullopt}}}};
  }
  const std::string value = join_strings(entries, ":");
  return {std::move(summary), format("export {}={}", name, quote_shell_argument(value)),
          ScenarioOverride{.variables = {{name, value}}}};
}

FixCandidate propose_unset_variable(const std::string& name) { return propose_set_variable("unset " + name, name, {}); }

FixCandidates propose_search_path_removals(const Scenario& scenario, const LibraryLookup& lookup) {
  const LibraryCandidate& library = lookup.candidate;
  if (lookup.dependency_kind == DependencyKind::preloaded && library.source == "LD_PRELOAD") {
    auto entries = split_path_variable(scenario, "LD_PRELOAD", ": ");
    std::erase_if(entries, [&](const std::string& entry) { return entry.empty() || entry == lookup.name; });
    return {propose_set_variable(format("remove {} from LD_PRELOAD", lookup.name), "LD_PRELOAD", entries)};
  }
  if (library.path_kind == SearchPathKind::library_path) {
    return propose_library_path_removals(scenario, lookup);
  }
  if (library.path_kind == SearchPathKind::explicit_path && !library.source.empty()) {
    return {{format("remove {} from {}", library.path, library.source)}};
  }
  if (library.path_kind == SearchPathKind::rpath || library.path_kind == SearchPathKind::runpath) {
    return {{format("relink {} without {} in its {}", library.source, get_parent_directory(library.path),
                    library.path_kind == SearchPathKind::rpath ? "RPATH" : "RUNPATH")}};
  }
  if (library.path_kind == SearchPathKind::ld_cache && !lookup.shadowed.empty()) {
    return propose_ld_cache_removals(scenario, lookup);
  }
  return {};
}

FixCandidate propose_search_directory(const Scenario& scenario, const std::string& directory) {
  if (!scenario.process.link_map.platform.is_elf()) {
    std::string value = directory;
    if (const std::string* path = find_env_variable(scenario.environment, "PATH")) {
      const bool is_posix_list = path->starts_with('/') && !contains(*path, ";");
      value = format("{}{}{}", *path, is_posix_list ? ":" : ";", directory);
    }
    return {format("add {}, which contains it, to PATH", directory), "",
            ScenarioOverride{.variables = {{"PATH", value}}}};
  }
  auto entries = split_path_variable(scenario, "LD_LIBRARY_PATH", ":;");
  entries.push_back(directory);
  return propose_set_variable(format("add {}, which contains it, to LD_LIBRARY_PATH for this program", directory),
                              "LD_LIBRARY_PATH", entries);
}

FixCandidates propose_search_path_additions(const Scenario& scenario, const LibraryLookup& lookup) {
  const auto entry = scenario.process.off_path_directories.find(lookup.name);
  if (entry == scenario.process.off_path_directories.end()) {
    return {};
  }
  FixCandidates candidates;
  for (const std::string& directory : entry->second) {
    candidates.push_back(propose_search_directory(scenario, directory));
    candidates.back().is_fallback = candidates.size() > 1;
  }
  return candidates;
}

std::string find_system_install_command(const Scenario& scenario, std::string_view component,
                                        std::optional<Version> branch) {
  const Host& host = scenario.host;
  std::vector<std::string> installer_ids = host.distribution_ids;
  if (host.installers.has_runfile && host.installers.packages.empty()) {
    installer_ids.insert(installer_ids.begin(), "runfile");
  }
  const auto installed_version = host.kernel_driver ? host.kernel_driver->version : host.kernel.module_file.version;
  return find_install_command(installer_ids, component,
                              Version(branch.value_or(installed_version.value_or(Version())).get_major()));
}

FixCandidates propose_driver_install(const Scenario& scenario, std::optional<Version> branch,
                                     std::string_view qualifier) {
  if (!branch) {
    return {};
  }
  const ArchInfo* arch_info = find_arch(scenario.get_arch().value_or(Arch()));
  if (arch_info != nullptr && arch_info->is_tegra) {
    return {
        {format("install a JetPack with CUDA {}{}", Driver::make_for_version(*branch).cuda_version.str(), qualifier),
         "", ScenarioOverride{.driver_version = branch}}};
  }
  const std::string_view location = format_driver_location(scenario);
  return {{format("install driver {}{}{}", branch->str(), format_driver_range(scenario, *branch, qualifier), location),
           location.empty() ? find_system_install_command(scenario, "driver", branch) : "",
           ScenarioOverride{.driver_version = branch}}};
}

FixCandidates propose_driver_upgrade(const Scenario& scenario) {
  // `min_driver` is nullopt for a file with no device code for the GPU, but its runtimes still require a driver
  // version.
  std::optional<Version> branch = scenario.min_driver;
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    if (runtime.version) {
      branch = std::max(branch, find_min_driver_for_runtime(*runtime.version));
    }
  }
  return propose_driver_install(scenario, branch);
}

FixCandidate propose_libcuda_install(const Scenario& scenario, std::string summary) {
  const Host& host = scenario.host;
  const auto version = host.kernel_driver ? host.kernel_driver->version : std::nullopt;
  if (host.is_container) {
    return {"start the container with the GPU and its compute capability, so that the host's libcuda is mounted "
            "(docker run --gpus all, NVIDIA_DRIVER_CAPABILITIES=compute,utility)"};
  }
  if (!version || host.platform != HostPlatform::linux_pc) {
    return {host.platform == HostPlatform::wsl ? "use the Windows driver's libcuda in /usr/lib/wsl/lib"
                                               : std::move(summary)};
  }
  const bool is_32bit = scenario.process.link_map.platform.bitness == 32;
  return {std::move(summary), find_system_install_command(scenario, is_32bit ? "libcuda-32bit" : "libcuda"),
          ScenarioOverride{.driver_version = version}};
}

FixCandidate propose_linux_driver_removal(const Scenario& scenario) {
  const auto& packages = scenario.host.installers.packages;
  return {format("remove {}, so that the Windows driver's libcuda in /usr/lib/wsl/lib is used",
                 packages.empty() ? "the Linux driver" : format_list(packages))};
}

FixCandidates propose_rebuild_for_gpu(const Scenario& scenario, const LoadedObject& object) {
  const Binary& binary = *object.binary;
  const Arch arch = scenario.get_arch().value_or(Arch());
  if (auto package_fixes = propose_package_build(scenario, object.path)) {
    return std::move(*package_fixes);
  }
  if (binary.library != nullptr) {
    return {{format("install a build of {} that supports {}", binary.library->display_name, arch.to_string())}};
  }

  // The toolkit that built the binary may predate this GPU, or may have dropped it.
  const ArchInfo* arch_info = find_arch(arch);
  const auto build_toolkit = binary.toolkit_version ? binary.toolkit_version : binary.runtime_version;
  std::optional<Version> toolkit;
  std::string toolkit_clause;
  if (arch_info != nullptr && build_toolkit && !arch_info->is_supported_by(*build_toolkit)) {
    const bool is_toolkit_too_old = *build_toolkit < arch_info->first_toolkit;
    const Version max_toolkit =
        scenario.driver ? std::min(*build_toolkit, scenario.driver->cuda_version) : *build_toolkit;
    toolkit = is_toolkit_too_old ? arch_info->first_toolkit : find_newest_toolkit_for_arch(arch, max_toolkit);
    toolkit_clause = format("CUDA {} or {} and ", toolkit.value_or(arch_info->first_toolkit).str(),
                            is_toolkit_too_old ? "newer" : "older");
  }

  const std::string rebuild_target = format_rebuild_target(scenario, object.path);
  const std::string flag = format("-gencode arch={},code={}", arch.to_string("compute_"), arch.to_string());
  const std::string_view driver_note = toolkit ? "" : "   (no driver change needed)";
  RebuildOptions rebuild{.path = object.path, .toolkit_version = toolkit, .arch = arch};
  FixCandidates candidates;
  if (!has_multiple_archs(binary)) {
    candidates.push_back({.summary = format("rebuild{} with {}-arch={}{}", rebuild_target, toolkit_clause,
                                            arch.to_string(), driver_note),
                          .scenario_override = ScenarioOverride{.rebuild = rebuild}});
  }
  rebuild.keeps_existing_archs = true;
  candidates.push_back(
      {.summary = format("rebuild{} with {}{} added{}", rebuild_target, toolkit_clause, flag, driver_note),
       .scenario_override = ScenarioOverride{.rebuild = rebuild},
       .is_fallback = true});
  return candidates;
}

FixCandidates propose_rebuild_for_driver(const Scenario& scenario, const std::string& path) {
  if (auto package_fixes = propose_package_build(scenario, path)) {
    return std::move(*package_fixes);
  }
  const auto arch = scenario.get_arch();
  const auto toolkit =
      arch && scenario.driver ? find_newest_toolkit_for_arch(*arch, scenario.driver->cuda_version) : std::nullopt;
  if (!toolkit || path.empty()) {
    return {};
  }
  const std::string summary = format("rebuild{} with CUDA {}", format_rebuild_target(scenario, path), toolkit->str());
  return {{summary, "", ScenarioOverride{.rebuild = RebuildOptions{path, toolkit}}}};
}

} // namespace cuvet
