#include "analysis/build/fix_candidates.hpp"

#include "analysis/build/flag_rules.hpp"
#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

BuildFixCandidate suggest_installed_toolkit(const BuildScenario& scenario, const ToolkitInstallation& toolkit) {
  // Changing the environment has no effect if the project specifies its nvcc. torch takes that path from CUDA_HOME.
  const bool follows_environment = scenario.toolkit.reason != SelectionReason::named_by_project ||
                                   scenario.command.build_system == BuildSystem::torch;
  return {format("use CUDA {}, in {}", toolkit.version.str(), toolkit.path),
          follows_environment ? format("eval \"$(cuvet toolkit env {})\"", toolkit.version.str()) : "",
          {{.cuda_version = toolkit.full_version, .installation = &toolkit}}};
}

// A setting such as CMAKE_CUDA_ARCHITECTURES does not replace an option that the project passes to nvcc directly.
bool has_literal_architecture_option(const CompileCommand& command) {
  return command.compiler_driver == CompilerDriver::nvcc && std::ranges::any_of(command.flags, [](const Flag& flag) {
           const SourceOffset origin = flag.full_text.get_origin();
           return flag.is_architecture() && flag.full_text.starts_with("-") && origin.position != 0 &&
                  origin.is_implied == 0;
         });
}

std::string_view get_architecture_instruction(FlagSyntax syntax) {
  switch (syntax) {
  case FlagSyntax::cmake: return "set CMAKE_CUDA_ARCHITECTURES to";
  case FlagSyntax::torch: return "set TORCH_CUDA_ARCH_LIST to";
  case FlagSyntax::msbuild: return "set Code Generation to";
  default: return "build with";
  }
}

std::string format_host_compiler_instruction(const BuildScenario& scenario, const std::string& compiler_path) {
  const BuildSystem build_system = scenario.command.build_system;
  if (build_system == BuildSystem::torch) {
    return "set CC and CXX to it";
  }
  if (scenario.compiler_flag != nullptr && scenario.compiler_flag->kind == FlagKind::host_compiler) {
    return "set this option to that path";
  }
  if (build_system == BuildSystem::cmake) {
    return "configure a clean build directory with -DCMAKE_CUDA_HOST_COMPILER=" + quote_shell_argument(compiler_path);
  }
  return "pass -ccbin " + quote_shell_argument(compiler_path);
}

} // namespace

std::string format_toolkit_range(Version oldest, Version newest) {
  if (newest == get_known_toolkits().back().cuda) {
    return oldest.str() + " or newer";
  }
  return oldest == newest ? oldest.str() : format("{} to {}", oldest.str(), newest.str());
}

BuildFixCandidates suggest_toolkit_switch(const BuildScenario& scenario,
                                          const std::function<bool(Version)>& is_acceptable) {
  const auto is_compatible = [&](Version cuda) {
    const auto supports_target = [&](const TargetGpu& target) {
      return check_toolkit_support(target, cuda) == ToolkitSupport::supported;
    };
    const auto supports_arch = [&](Arch arch) { return can_toolkit_build(cuda, arch); };
    return is_acceptable(cuda) && std::ranges::all_of(scenario.machine.targets, supports_target) &&
           std::ranges::all_of(scenario.code_plan.requested_archs, supports_arch);
  };
  const ToolkitInstallation* installed_toolkit =
      find_last(scenario.machine.installed_toolkits, [&](const ToolkitInstallation& toolkit) {
        return toolkit.has_nvcc && toolkit.list_mismatched_components().empty() && is_compatible(toolkit.version);
      });
  if (installed_toolkit != nullptr && !scenario.command.is_windows) {
    return {suggest_installed_toolkit(scenario, *installed_toolkit)};
  }

  std::vector<Version> versions;
  for (const ToolkitInfo& info : get_known_toolkits()) {
    if (is_compatible(info.cuda)) {
      append_unique(versions, info.cuda);
    }
  }
  if (versions.empty()) {
    return {};
  }
  const Version newest = versions.back();
  const auto first_upgrade = std::ranges::upper_bound(versions, scenario.get_cuda_version());
  if (first_upgrade == versions.end()) {
    return {{"use CUDA " + newest.str(), "", {{.cuda_version = newest}}}};
  }
  return {{"use CUDA " + format_toolkit_range(*first_upgrade, newest),
           "",
           {{.cuda_version = *first_upgrade}, {.cuda_version = newest}}}};
}

BuildFixCandidate suggest_architectures(const BuildScenario& scenario) {
  const Version cuda = scenario.get_cuda_version();
  const FlagSyntax syntax =
      has_literal_architecture_option(scenario.command) ? FlagSyntax::nvcc : get_flag_syntax(scenario.command);
  std::vector<Arch> gpu_archs;
  for (const TargetGpu& target : scenario.machine.targets) {
    if (target.arch) {
      gpu_archs.push_back(*target.arch);
    }
  }
  const std::vector<Arch> archs = select_minimal_architectures(gpu_archs, cuda);
  if (archs.empty() || !std::ranges::all_of(archs, [&](Arch arch) { return can_toolkit_build(cuda, arch); })) {
    return {"name the GPUs that it must run on, and use the value that this prints",
            format("cuvet flags --for {} --cuda {} --target GPU", to_string(syntax), to_major_minor(cuda).str())};
  }
  return {format("{} {}", get_architecture_instruction(syntax), format_architecture_flags(archs, syntax)),
          "",
          {{.architectures = archs}}};
}

BuildFixCandidate suggest_host_compiler(const BuildScenario& scenario, const HostCompiler& compiler) {
  return {format("use {}, at {}: {}", compiler.format_name(), compiler.path,
                 format_host_compiler_instruction(scenario, compiler.path)),
          "",
          {{.host_compiler_path = compiler.path}}};
}

} // namespace cuvet::project
