#include "analysis/build/scenario_resolver.hpp"

#include "analysis/build/toolkit_selection.hpp"
#include "cuda/toolkit.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet::project {
namespace {

std::vector<bool> compute_target_coverage(const std::vector<TargetGpu>& targets,
                                          const std::vector<BuildScenario>& scenarios) {
  std::vector<bool> coverage;
  for (const TargetGpu& target : targets) {
    const ImageSelector selector(target.arch.value_or(Arch()), target.driver, target.jit);
    coverage.push_back(std::ranges::any_of(scenarios, [&](const BuildScenario& scenario) {
      return !scenario.command.is_compiler_check && scenario.command.has_device_code &&
             selector.select_image(scenario.code_plan.module).load_error == LoadError::none;
    }));
  }
  return coverage;
}

// For each build system, the CUDA command whose toolkit also applies to the host compiler's commands.
std::map<BuildSystem, const CompileCommand*> find_primary_commands(const Project& project) {
  std::map<BuildSystem, const CompileCommand*> primary_commands;
  for (const CompileCommand& command : project.commands) {
    if (command.compiler_driver == CompilerDriver::host) {
      continue;
    }
    const CompileCommand*& primary_command = primary_commands[command.build_system];
    if (primary_command == nullptr || (primary_command->is_optional && !command.is_optional)) {
      primary_command = &command;
    }
  }
  return primary_commands;
}

// Commands with equal keys select the same toolkit.
std::string make_toolkit_cache_key(const CompileCommand& command) {
  std::string key = format("{} {} {} {}", static_cast<int>(command.build_system), command.program.str(),
                           command.program[0] == '/' ? "" : command.directory, command.search_path);
  for (const Flag& flag : command.flags) {
    if (command.build_system == BuildSystem::msbuild &&
        (flag.kind == FlagKind::toolkit_version || flag.kind == FlagKind::toolkit_import)) {
      key += format(" {} {}", flag.value.str(), uint32_t{flag.get_origin().position});
    }
  }
  return key;
}

// `name` is the value of -ccbin: a program name, a path or a directory. Returns an empty string if it does not exist.
std::string find_named_host_compiler(const FileSystem& files, const CompileCommand& command, const std::string& name) {
  const std::string program =
      contains(name, "/") ? resolve_path_from(make_absolute_path(files, command.directory), name) : name;
  const std::string path = find_program(files, command.search_path, program);
  return !path.empty() && files.is_directory(path) ? find_program(files, path, "gcc") : path;
}

} // namespace

void BuildScenarioResolver::resolve_host_compiler(BuildScenario& scenario) const {
  const CompileCommand& command = scenario.command;
  const Flag* flag = command.find_last_flag(FlagKind::host_compiler);
  if (flag == nullptr && has_nvcc_feature("reads NVCC_CCBIN", scenario.get_cuda_version())) {
    flag = command.find_last_flag(FlagKind::env_host_compiler);
  }
  scenario.compiler_flag = flag;
  if (command.is_windows || (flag != nullptr && flag->value.has_unknown())) {
    if (flag != nullptr) {
      scenario.compiler = detect_msvc_compiler(flag->value.str());
    }
    return;
  }
  const FileSystem& files = m_machine.get_files();
  const std::string path = flag != nullptr
                               ? find_named_host_compiler(files, command, flag->value.str())
                               : find_default_host_compiler(files, scenario.toolkit.installation, command.search_path);
  if (path.empty()) {
    scenario.is_compiler_missing = true;
  } else {
    scenario.compiler = m_machine.find_compiler_at(path);
  }
}

void BuildScenarioResolver::detect_host_incompatibilities(BuildScenario& scenario) {
  const ToolkitInstallation* toolkit = scenario.toolkit.installation;
  for (const HostIncompatibility& incompatibility : get_host_incompatibilities()) {
    if (!scenario.compiler || !incompatibility.applies_to(*scenario.compiler, scenario.get_cuda_version())) {
      continue;
    }
    const auto [entry, is_new] = m_unpatched_cache.try_emplace({toolkit, &incompatibility});
    if (is_new) {
      entry->second = has_unpatched_incompatibility(m_machine.get_files(), incompatibility, *scenario.compiler,
                                                    scenario.get_cuda_version(), toolkit);
    }
    if (entry->second) {
      scenario.host_incompatibilities.push_back(&incompatibility);
    }
  }
}

BuildScenario BuildScenarioResolver::resolve_command(const CompileCommand& command, const MachineFacts& facts,
                                                     ToolkitSelection toolkit) {
  BuildScenario scenario{command, facts, std::move(toolkit)};
  if (!scenario.toolkit.version) {
    return scenario;
  }
  if (command.compiler_driver != CompilerDriver::host) {
    scenario.code_plan = plan_code(command, scenario.get_cuda_version(), facts.local_archs);
  }
  if (command.compiler_driver == CompilerDriver::nvcc && command.has_device_code) {
    resolve_host_compiler(scenario);
    detect_host_incompatibilities(scenario);
  }
  if (command.is_torch_extension && command.has_device_code) {
    const auto& torch = m_machine.find_torch();
    scenario.torch = torch ? &*torch : nullptr;
  }
  m_search_paths.resolve_headers(scenario);
  m_search_paths.resolve_libraries(scenario);
  return scenario;
}

std::vector<BuildScenario> BuildScenarioResolver::resolve_project(const Project& project,
                                                                  std::optional<Version> requested_version) {
  std::map<std::string, ToolkitSelection> selection_cache;
  const auto get_cached_selection = [&](const CompileCommand& command) {
    const auto [entry, is_new] = selection_cache.try_emplace(make_toolkit_cache_key(command));
    if (is_new) {
      entry->second = select_command_toolkit(m_machine, command, requested_version);
    }
    return entry->second;
  };
  const auto primary_commands = find_primary_commands(project);
  std::vector<BuildScenario> scenarios;
  for (const CompileCommand& command : project.commands) {
    const bool is_msbuild = command.build_system == BuildSystem::msbuild;
    ToolkitSelection toolkit;
    if (command.compiler_driver != CompilerDriver::host || (is_msbuild && !command.program.empty())) {
      toolkit = get_cached_selection(command);
    } else if (!is_msbuild && primary_commands.contains(command.build_system)) {
      toolkit = get_cached_selection(*primary_commands.at(command.build_system));
      toolkit.lookup_error = ToolkitLookupError::none; // The primary command reports it.
    } else {
      toolkit = select_host_command_toolkit(m_machine, command, requested_version);
    }
    if (toolkit.version || toolkit.lookup_error != ToolkitLookupError::none) {
      scenarios.push_back(resolve_command(command, m_machine.get_facts(), std::move(toolkit)));
    }
  }

  const std::vector<bool> coverage = compute_target_coverage(m_machine.get_facts().targets, scenarios);
  for (BuildScenario& scenario : scenarios) {
    scenario.target_coverage = coverage;
  }
  return scenarios;
}

} // namespace cuvet::project
