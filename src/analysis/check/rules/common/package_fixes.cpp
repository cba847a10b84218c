#include "analysis/check/rules/common/package_fixes.hpp"

#include "analysis/check/rules/common/messages.hpp"
#include "cuda/toolkit.hpp"

namespace cuvet {
namespace {

std::string join_quoted_arguments(const std::vector<std::string>& arguments) {
  std::vector<std::string> quoted;
  std::ranges::transform(arguments, std::back_inserter(quoted), quote_shell_argument);
  return join_strings(quoted, " ");
}

std::string format_installer_command(const PythonEnvironment& environment, const Distribution& reference_package,
                                     std::string_view subcommand) {
  const PythonLayout& layout = environment.layout;
  if (reference_package.installer == "conda") {
    return format("conda {}{}", subcommand, layout.prefix.empty() ? "" : " -p " + quote_shell_argument(layout.prefix));
  }
  const std::string& interpreter = layout.interpreter_path;
  if (reference_package.installer == "uv") {
    return format("uv pip {}{}", subcommand,
                  interpreter.empty() ? "" : " --python " + quote_shell_argument(interpreter));
  }
  const std::string pip = interpreter.empty() ? "pip" : quote_shell_argument(interpreter) + " -m pip";
  return format("{} {}{}", pip, subcommand, subcommand == "uninstall" ? " -y" : "");
}

// The name comes from package metadata and becomes a command argument, so it must not parse as an option.
bool has_safe_package_name(const Distribution& distribution) {
  return !distribution.name.empty() && !distribution.name.starts_with('-');
}

std::string format_reinstall_command(const PythonEnvironment& environment, const Distribution& distribution) {
  return format_package_install_command(environment, distribution, {distribution.name + "==" + distribution.version},
                                        "--force-reinstall --no-deps");
}

bool is_compatible_with_target(const Scenario& scenario, Version cuda, const std::function<bool(Arch)>& supports_arch) {
  const auto& driver = scenario.driver ? scenario.driver : scenario.host.kernel_driver;
  return (!driver || driver->supports_runtime(cuda) == Tristate::yes) &&
         std::ranges::all_of(scenario.gpu_selection.gpus, [&](const Gpu& gpu) {
           const ArchInfo* arch_info = find_arch(gpu.model.arch.value_or(Arch()));
           return arch_info != nullptr && !arch_info->is_tegra && supports_arch(arch_info->arch);
         });
}

// The newest CUDA major version that the driver supports and that can compile for every GPU.
std::optional<Version> find_compatible_cuda_major(const Scenario& scenario) {
  const ToolkitInfo* toolkit = find_last(get_known_toolkits(), [&](const ToolkitInfo& release) {
    return is_compatible_with_target(scenario, release.cuda,
                                     [&](Arch gpu) { return find_arch(gpu)->is_supported_by(release.cuda); });
  });
  return toolkit != nullptr ? std::optional(Version(toolkit->cuda.get_major())) : std::nullopt;
}

FixCandidates propose_other_cuda_major(const Scenario& scenario, const PythonEnvironment& environment,
                                       const Distribution& owner) {
  const auto major = find_compatible_cuda_major(scenario);
  const bool is_conda = owner.installer == "conda";
  if (!major || (owner.cuda_version && owner.cuda_version->get_major() == major->get_major()) ||
      (!is_conda && (owner.info == nullptr || owner.info->package_name_template.empty()))) {
    return {{format("install a version of {} that is built for this GPU and driver", owner.name)}};
  }
  const std::string summary = format("install the build of {} for CUDA {}", owner.name, major->str());
  if (is_conda) {
    return {{summary, format_package_install_command(environment, owner, {format("cuda-version={}.*", major->str())})}};
  }
  std::vector<std::string> family_names;
  for (const Distribution& package : environment.distributions) {
    if (package.info != nullptr && package.info->package_name_template == owner.info->package_name_template) {
      family_names.push_back(package.name);
    }
  }
  return {
      {summary, format("{} {} && {}", format_installer_command(environment, owner, "uninstall"),
                       join_quoted_arguments(family_names),
                       format_package_install_command(
                           environment, owner, {replace_all(owner.info->package_name_template, "{}", major->str())}))}};
}

// For a torch on PYTHONPATH that shadows a CUDA build. The fix has no override, so it is only suggested.
FixCandidates propose_pythonpath_removal(const Scenario& scenario, const PythonEnvironment& environment,
                                         const Distribution& torch) {
  const Distribution* shadowed_torch = find_first(
      environment.distributions, [](const Distribution& package) { return package.is_torch() && package.is_shadowed; });
  if (shadowed_torch == nullptr || !shadowed_torch->cuda_version ||
      !contains_value(environment.layout.pythonpath_directories, torch.base_directory)) {
    return {};
  }
  std::vector<std::string> entries;
  if (const std::string* pythonpath = find_env_variable(scenario.environment, "PYTHONPATH")) {
    for (const std::string_view entry : split_nonempty(*pythonpath, ":")) {
      if (entry != torch.base_directory && entry != torch.base_directory + "/") {
        entries.emplace_back(entry);
      }
    }
  }
  FixCandidate candidate = propose_set_variable(
      format("remove {} from PYTHONPATH, where it shadows {}", torch.base_directory, shadowed_torch->format_label()),
      "PYTHONPATH", entries);
  candidate.scenario_override.reset();
  return {candidate};
}

} // namespace

const PythonEnvironment* find_installed_environment(const Scenario& scenario) {
  const auto& python = scenario.process.python;
  return python && python->environment->is_installed ? python->environment : nullptr;
}

std::string format_package_install_command(const PythonEnvironment& environment, const Distribution& reference_package,
                                           const std::vector<std::string>& requirements, std::string_view options) {
  return format("{} {}{}{}", format_installer_command(environment, reference_package, "install"), options,
                options.empty() ? "" : " ", join_quoted_arguments(requirements));
}

std::string format_conflict_removal_command(const PythonEnvironment& environment, const Distribution& kept_package,
                                            const std::vector<const Distribution*>& removed_packages) {
  std::vector<std::string> names;
  std::ranges::transform(removed_packages, std::back_inserter(names), &Distribution::name);
  const auto has_safe_name = [](const Distribution* package) { return has_safe_package_name(*package); };
  if (!has_safe_package_name(kept_package) || !std::ranges::all_of(removed_packages, has_safe_name)) {
    return "";
  }
  return format("{} {} && {}", format_installer_command(environment, *removed_packages[0], "uninstall"),
                join_quoted_arguments(names), format_reinstall_command(environment, kept_package));
}

FixCandidates propose_torch_build(const Scenario& scenario, const Distribution& torch) {
  const PythonEnvironment& environment = *scenario.process.python->environment;
  FixCandidates candidates = propose_pythonpath_removal(scenario, environment, torch);
  if (torch.installer == "conda") {
    const auto major = find_compatible_cuda_major(scenario);
    candidates.push_back(
        {"install a build of PyTorch for this GPU and driver",
         major ? format_package_install_command(environment, torch,
                                                {"pytorch=*=*cuda*", format("cuda-version={}.*", major->str())})
               : ""});
    return candidates;
  }

  const Version installed_version = Version::parse_prefix(torch.version).value_or(Version());
  const auto has_installed_release = [&](const TorchBuildInfo& build) {
    return installed_version >= build.first_torch_version &&
           Version(installed_version.get_major(), installed_version.get_minor()) <= build.last_torch_version;
  };
  const auto is_compatible = [&](const TorchBuildInfo& build) {
    return build.cuda_version != torch.cuda_version &&
           is_compatible_with_target(scenario, build.cuda_version, [&](Arch gpu) { return build.supports_arch(gpu); });
  };
  const TorchBuildInfo* same_release_build = find_last(get_known_torch_builds(), [&](const TorchBuildInfo& build) {
    return is_compatible(build) && has_installed_release(build);
  });
  const TorchBuildInfo* build =
      same_release_build != nullptr ? same_release_build : find_last(get_known_torch_builds(), is_compatible);
  if (build == nullptr) {
    candidates.push_back({"install a build of torch for this GPU and driver, or build it from source"});
    return candidates;
  }
  // torchvision and torchaudio fail to import with a torch for a different CUDA version.
  std::vector<std::string> packages = {same_release_build != nullptr ? "torch==" + installed_version.str() : "torch"};
  for (const char* companion : {"torchvision", "torchaudio"}) {
    if (environment.find_by_name(companion) != nullptr) {
      packages.emplace_back(companion);
    }
  }
  candidates.push_back(
      {format("install torch's build for CUDA {}", build->cuda_version.str()),
       format_package_install_command(
           environment, torch, packages,
           format("--force-reinstall --index-url https://download.pytorch.org/whl/{}", build->index_name))});
  return candidates;
}

std::optional<FixCandidates> propose_package_build(const Scenario& scenario, const std::string& path) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  const Distribution* owner = scenario.process.find_owner(path);
  if (environment == nullptr || owner == nullptr) {
    return std::nullopt;
  }
  // The version of an NVIDIA library is set by the package that depends on it, so replace that package instead.
  if (owner->provider != nullptr && !owner->is_torch() && scenario.process.python->distribution != nullptr) {
    owner = scenario.process.python->distribution;
  }
  if (owner->is_torch()) {
    return propose_torch_build(scenario, *owner);
  }
  if (owner->info == nullptr && owner->installer != "conda") {
    return std::nullopt;
  }
  return propose_other_cuda_major(scenario, *environment, *owner);
}

FixCandidates propose_provider_install(const Scenario& scenario, const LibraryLookup& lookup) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  const Distribution* dependent = environment != nullptr ? scenario.process.python->distribution : nullptr;
  const ProviderInfo* provider = find_library_provider(lookup.name);
  if (dependent == nullptr || provider == nullptr || !provider->is_nvidia || dependent->installer == "conda") {
    return {};
  }
  const LibraryInfo* library = find_library(lookup.name);
  const auto cuda =
      dependent->cuda_version || library == nullptr ? dependent->cuda_version : library->find_min_cuda(lookup.name);
  // Uninstalling one of two wheels that share a file deletes the file for both.
  if (const Distribution* damaged_package = find_first(environment->distributions, [&](const Distribution& package) {
        return package.is_nvidia() && std::ranges::any_of(package.files, [&](const DistributionFile& file) {
                 return file.path.ends_with("/" + lookup.name);
               });
      })) {
    return {{format("reinstall {}: its {} was deleted", damaged_package->format_label(), lookup.name),
             has_safe_package_name(*damaged_package) ? format_reinstall_command(*environment, *damaged_package) : ""}};
  }
  if (const Requirement* requirement = dependent->find_library_requirement(lookup.name);
      requirement != nullptr && requirement->provider->is_nvidia && !requirement->text.starts_with('-') &&
      // An optional requirement must not replace a version that another package installed.
      (!requirement->is_optional || environment->find_by_name(requirement->name) == nullptr)) {
    return {{format("install {}, which {} depends on", requirement->name, dependent->name),
             format_package_install_command(*environment, *dependent, {requirement->text})}};
  }
  if (!cuda || dependent->info == nullptr || dependent->info->preloaded_stems.empty()) {
    return {};
  }
  constexpr int k_first_cuda_major_without_suffix = 13;
  const bool has_cuda_suffix = provider->has_cuda_suffix || cuda->get_major() < k_first_cuda_major_without_suffix;
  const std::string wheel = format("nvidia-{}{}", split_nonempty(provider->name_patterns)[0],
                                   has_cuda_suffix ? format("-cu{}", cuda->get_major()) : "");
  return {{format("install {}", wheel), format_package_install_command(*environment, *dependent, {wheel})}};
}

} // namespace cuvet
