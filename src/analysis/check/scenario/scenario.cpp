#include "analysis/check/scenario/scenario.hpp"

#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::string find_nearest_user_binary(const LinkMap& link_map, size_t object_index) {
  while (object_index != 0 && link_map.objects[object_index].binary->library != nullptr) {
    object_index = link_map.objects[object_index].parent_index;
  }
  return link_map.objects[object_index].binary->library == nullptr ? link_map.objects[object_index].path : "";
}

std::vector<RuntimeDependency> collect_runtime_dependencies(const LinkMap& link_map) {
  std::vector<RuntimeDependency> runtimes;
  for (size_t index = 0; index < link_map.objects.size(); ++index) {
    const Binary& binary = *link_map.objects[index].binary;
    RuntimeDependency runtime{.path = link_map.objects[index].path,
                              .dependent_path = find_nearest_user_binary(link_map, index),
                              .version = binary.runtime_version,
                              .library = binary.library,
                              .binary = &binary};
    // An object file will be linked with the runtime of the toolkit that compiled it.
    const bool is_unlinked =
        (binary.kind == FileKind::object || binary.kind == FileKind::archive) && binary.toolkit_version;
    if (!runtime.version && (binary.contains_runtime || is_unlinked)) {
      runtime.version = binary.toolkit_version;
    }
    if (!runtime.version && binary.library != nullptr) {
      runtime.version =
          binary.library->find_min_cuda(binary.linkage.soname.empty() ? runtime.path : binary.linkage.soname);
      runtime.is_lower_bound = true;
    }
    if (runtime.version || binary.contains_runtime || binary.has_role(LibraryRole::kernel_dispatcher)) {
      runtimes.push_back(std::move(runtime));
    }
  }
  for (const LibraryLookup& lookup : link_map.lookups) {
    if (lookup.outcome == LookupOutcome::found || lookup.dependency_kind == DependencyKind::preloaded) {
      continue;
    }
    const LibraryInfo* library = find_library(lookup.name);
    if (const auto version = library != nullptr ? library->find_min_cuda(lookup.name) : std::nullopt) {
      runtimes.push_back({.path = lookup.name,
                          .dependent_path = find_nearest_user_binary(link_map, lookup.requester_index),
                          .version = version,
                          .is_lower_bound = true,
                          .library = library});
    }
  }
  return runtimes;
}

// A requirement of an extra counts only if a file uses the library and no other extra requires another build of it.
std::vector<RuntimeDependency> collect_declared_runtimes(const Process& process) {
  std::vector<RuntimeDependency> runtimes;
  if (!process.python || process.python->environment->is_installed || process.python->distribution == nullptr) {
    return runtimes;
  }
  const std::vector<Requirement>& requirements = process.python->distribution->requirements;
  for (const Requirement& requirement : requirements) {
    const ProviderInfo* provider = requirement.provider;
    if (provider == nullptr || !provider->is_nvidia || provider->library_patterns.empty()) {
      continue;
    }
    const auto is_provided_lookup = [&](const LibraryLookup& lookup) {
      return lookup.is_declared_dependency && provider->provides(lookup.name);
    };
    const LibraryInfo* library = find_library(split_nonempty(provider->library_patterns, " *")[0]);
    if (library != nullptr && library->needs_driver() &&
        requirement.infer_cuda_major().value_or(requirement.min_version) != Version() &&
        (!requirement.is_optional || (std::ranges::any_of(process.link_map.lookups, is_provided_lookup) &&
                                      std::ranges::count(requirements, provider, &Requirement::provider) == 1))) {
      runtimes.push_back({.path = requirement.text,
                          .version = requirement.infer_cuda_major(),
                          .is_lower_bound = true,
                          .library = library,
                          .declared_requirement = &requirement});
    }
  }
  return runtimes;
}

// Installing a driver replaces the previous driver's libcuda, but not a copy on the program's own search path.
bool is_libcuda_replaced(const Libcuda& libcuda, const TargetConfig& target_config) {
  if (!target_config.replaced_driver || libcuda.lookup == nullptr || is_toolkit_libcuda(libcuda)) {
    return false;
  }
  const SearchPathKind path_kind = libcuda.lookup->candidate.path_kind;
  return libcuda.lookup->outcome == LookupOutcome::missing || path_kind == SearchPathKind::ld_cache ||
         path_kind == SearchPathKind::default_directory ||
         (libcuda.driver && libcuda.driver->version == target_config.replaced_driver);
}

LoadError detect_ptx_compiler_error(const Scenario& scenario) {
  const LibraryLookup* lookup = scenario.find_ptx_compiler_lookup();
  // Under WSL, the actual libcuda and its PTX JIT compiler are in the Windows driver store.
  if (lookup == nullptr || scenario.libcuda.lookup == nullptr || !scenario.libcuda.is_usable() ||
      scenario.host.platform == HostPlatform::wsl) {
    return LoadError::none;
  }
  if (lookup->has_failed()) {
    return LoadError::compiler_missing;
  }
  const auto libcuda_version = scenario.libcuda.binary->library_version;
  if (lookup->outcome == LookupOutcome::assumed) {
    return scenario.libcuda.state == LibcudaState::matched ? LoadError::none : LoadError::compiler_mismatched;
  }
  const auto compiler_version = scenario.process.link_map.objects[lookup->object_index].binary->library_version;
  return libcuda_version && compiler_version && libcuda_version != compiler_version ? LoadError::compiler_mismatched
                                                                                    : LoadError::none;
}

std::optional<Version> compute_scenario_min_driver(const Scenario& scenario, Arch gpu) {
  std::vector<std::optional<Version>> min_drivers = {find_min_driver_for_gpu(gpu)};
  for (const RuntimeDependency& runtime : scenario.runtimes) {
    const bool is_satisfiable = !runtime.has_unknown_version() && gpu >= find_min_supported_arch(runtime);
    min_drivers.push_back(is_satisfiable ? find_min_driver_for_runtime(runtime.version.value_or(Version()))
                                         : std::nullopt);
  }
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    min_drivers.push_back(coverage.min_driver);
  }
  const auto min_driver = contains_value(min_drivers, std::nullopt) ? std::nullopt : std::ranges::max(min_drivers);
  return min_driver > Driver::make_newest_for_gpu(gpu).branch ? std::nullopt : min_driver;
}

} // namespace

std::optional<Arch> find_min_supported_arch(const RuntimeDependency& runtime) {
  if (runtime.library == nullptr || runtime.library->role != LibraryRole::kernel_dispatcher) {
    return std::nullopt;
  }
  std::optional<Version> release;
  if (runtime.binary != nullptr) {
    release = runtime.binary->library_version;
  } else if (runtime.declared_requirement != nullptr) {
    release = runtime.declared_requirement->min_version;
  }
  return std::max(runtime.version ? std::optional(get_nearest_toolkit(*runtime.version).min_arch) : std::nullopt,
                  release ? runtime.library->find_min_arch(*release) : std::nullopt);
}

const LibraryLookup* Scenario::find_ptx_compiler_lookup() const {
  return find_first(process.link_map.lookups,
                    [](const LibraryLookup& lookup) { return lookup.dependency_kind == DependencyKind::ptx_compiler; });
}

TargetConfig TargetConfig::create(Host host, Environment environment,
                                  std::shared_ptr<const RecordedSystem> recorded_system,
                                  const ScenarioOverride& scenario_override) {
  TargetConfig target_config{.host = std::move(host),
                             .environment = std::move(environment),
                             .rebuild = scenario_override.rebuild,
                             .recorded_system = std::move(recorded_system)};
  for (const auto& [name, value] : scenario_override.variables) {
    target_config.environment.erase(name);
    if (value) {
      target_config.environment[name] = *value;
    }
  }
  if (scenario_override.driver_version) {
    target_config.replaced_driver =
        target_config.host.kernel_driver ? target_config.host.kernel_driver->version.value_or(Version()) : Version();
    target_config.host.kernel_driver = Driver::make_for_version(*scenario_override.driver_version);
    target_config.host.kernel = {.release = target_config.host.kernel.release, .has_nvidia_modprobe = true};
    for (Gpu& gpu : target_config.host.gpus) {
      // Driver packages blacklist nouveau.
      if (gpu.bound_driver == "nouveau") {
        gpu.bound_driver.clear();
      }
      gpu.is_listed_by_driver = gpu.is_listed_by_driver || gpu.bound_driver == "nvidia";
    }
  }
  target_config.gpu_selection = select_gpus(target_config.host, target_config.environment);
  return target_config;
}

Scenario resolve_scenario(BinaryCache& binaries, const Process& process, const TargetConfig& target_config,
                          const Gpu* gpu) {
  Scenario scenario{process,
                    target_config.host,
                    target_config.environment,
                    target_config.gpu_selection,
                    gpu,
                    target_config.recorded_system.get(),
                    target_config.container,
                    target_config.contents_result};
  if (!process.needs_driver || gpu == nullptr) {
    return scenario;
  }

  scenario.libcuda = find_libcuda(process.link_map, target_config.host, gpu->model);
  if (is_libcuda_replaced(scenario.libcuda, target_config)) {
    scenario.libcuda = {};
  }
  const bool has_libcuda_version = scenario.libcuda.is_usable() && scenario.libcuda.driver;
  scenario.driver = has_libcuda_version ? scenario.libcuda.driver : target_config.host.kernel_driver;
  scenario.jit = JitSettings::parse_environment(target_config.environment);
  scenario.jit.compiler_error = detect_ptx_compiler_error(scenario);

  scenario.runtimes = collect_runtime_dependencies(process.link_map);
  append_all(scenario.runtimes, collect_declared_runtimes(process));
  // A package may build the runtime's soname at run time, so also use the CUDA version from its metadata.
  if (const Distribution* package = process.python ? process.python->distribution : nullptr;
      package != nullptr && package->cuda_version && (package->info != nullptr || package->is_nvidia())) {
    scenario.runtimes.push_back({.path = package->format_label(),
                                 .dependent_path = process.get_path(),
                                 .version = Version(package->cuda_version->get_major()),
                                 .is_lower_bound = true});
  }
  for (RuntimeDependency& runtime : scenario.runtimes) {
    if (const auto& rebuild = target_config.rebuild;
        rebuild && rebuild->toolkit_version && runtime.version && runtime.dependent_path == rebuild->path) {
      runtime.version = rebuild->toolkit_version;
    }
  }
  if (const auto arch = gpu->model.arch) {
    const ImageSelector selector(*arch, scenario.driver.value_or(Driver::make_newest_for_gpu(*arch)), scenario.jit);
    scenario.coverages = compute_coverages(binaries, process.link_map, selector, target_config.rebuild);
    scenario.min_driver = compute_scenario_min_driver(scenario, *arch);
  }
  return scenario;
}

} // namespace cuvet
