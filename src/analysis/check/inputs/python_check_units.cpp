// A package has files that it always loads, and files that only a feature or another machine needs. For known packages,
// data/distributions.csv says which are required. Otherwise every file is required, unless it is one of several
// alternative builds, architecture-specific, or a plug-in for software that is not installed.

#include "analysis/check/inputs/python_check_units.hpp"

#include "analysis/check/inputs/alternative_builds.hpp"
#include "analysis/check/inputs/dependency_summary.hpp"
#include "analysis/check/inputs/directory_walker.hpp"
#include "analysis/check/scenario/arch_specific_modules.hpp"
#include "analysis/check/scenario/python_host.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/glob.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <set>

namespace cuvet {
namespace {

struct PackageFiles {
  /// Null for the files that no distribution installed.
  const Distribution* distribution = nullptr;
  std::vector<DependencySummary> summaries;

  bool is_nvidia() const { return distribution != nullptr && distribution->is_nvidia(); }
  const DistributionInfo* get_distribution_info() const {
    return distribution != nullptr ? distribution->info : nullptr;
  }
};

PreloadBehavior detect_preloading(const FileSystem& files, const PackageFiles& package) {
  if (const DistributionInfo* info = package.get_distribution_info()) {
    const bool preloads = !info->preloaded_stems.empty() &&
                          (info->preload_marker.empty() ||
                           contains_python_source_text(files, *package.distribution, {info->preload_marker}));
    if (preloads) {
      return PreloadBehavior::known_libraries;
    }
    return info->requires_preload_marker ? PreloadBehavior::none : PreloadBehavior::unknown_libraries;
  }
  // Importing the package loads its extension, and a library that is opened later finds what that brought in.
  const bool extension_loads_cuda = std::ranges::any_of(package.summaries, [](const DependencySummary& summary) {
    return summary.binary->is_python_extension && !summary.depends_on_host_program &&
           std::ranges::any_of(summary.loaded_binaries,
                               [](const Binary* loaded) { return loaded->has_role(LibraryRole::runtime); });
  });
  const auto needs_preloading = [&](const DependencySummary& summary) {
    return summary.depends_on_host_program && !depends_on_torch(*summary.binary) &&
           (summary.binary->is_python_extension || !extension_loads_cuda);
  };
  // NVIDIA's wheels and conda's packages have no Python code to search.
  const bool can_preload = package.distribution == nullptr || package.is_nvidia() ||
                           package.distribution->installer == "conda" ||
                           std::ranges::none_of(package.summaries, needs_preloading) ||
                           contains_python_source_text(files, *package.distribution,
                                                       {"CDLL", "LoadLibrary", "load_library", "dlopen", "pathfinder",
                                                        "add_dll_directory", "import torch", "from torch"});
  return can_preload ? PreloadBehavior::unknown_libraries : PreloadBehavior::none;
}

bool is_arch_specific_binary(const DependencySummary& summary) {
  const std::vector<Module>& modules = summary.binary->modules;
  return !modules.empty() && std::ranges::all_of(modules, has_only_suffixed_targets, &Module::images);
}

bool can_load_device_code(const DependencySummary& summary) {
  return !summary.binary->parse_error.empty() ||
         std::ranges::any_of(summary.loaded_binaries, [](const Binary* loaded) { return !loaded->modules.empty(); });
}

void mark_optional_units(PackageFiles& package, bool is_installed) {
  if (is_installed && package.get_distribution_info() != nullptr &&
      package.get_distribution_info()->has_only_optional_files) {
    for (DependencySummary& summary : package.summaries) {
      summary.unit.is_optional = true;
    }
    return;
  }
  const auto is_required = [&](const DependencySummary& summary) {
    return matches_path_suffix(package.get_distribution_info()->required_file_patterns, summary.unit.path);
  };
  if (package.get_distribution_info() != nullptr && std::ranges::any_of(package.summaries, is_required)) {
    for (DependencySummary& summary : package.summaries) {
      summary.unit.is_optional = !is_required(summary) && (is_installed || summary.binary->parse_error.empty());
    }
    return;
  }
  const auto is_self_contained = [](const DependencySummary& summary) {
    return summary.uses_cuda && !summary.has_missing_library && !summary.only_probes_for_cuda;
  };
  const bool has_self_contained_file = std::ranges::any_of(package.summaries, is_self_contained);
  const bool has_general_code = std::ranges::any_of(package.summaries, [&](const DependencySummary& summary) {
    return is_self_contained(summary) && !summary.binary->modules.empty() && !is_arch_specific_binary(summary);
  });
  for (DependencySummary& summary : package.summaries) {
    const LibraryInfo* library = summary.binary->library;
    summary.unit.is_optional =
        (has_general_code && is_arch_specific_binary(summary)) ||
        (summary.has_missing_library && (has_self_contained_file || (library != nullptr && library->is_optional))) ||
        (summary.only_probes_for_cuda && !summary.binary->is_python_extension &&
         (has_self_contained_file || package.distribution == nullptr));
  }
}

void skip_unused_files(PackageFiles& package, bool is_installed, BinaryPlatform primary_platform, InputLedger& ledger) {
  const bool has_embedded_device_code = std::ranges::any_of(package.summaries, [](const DependencySummary& summary) {
    return summary.binary->is_loadable() && !summary.binary->modules.empty();
  });
  // In a package that has no other device code, these files are what it is for.
  if (is_installed || has_embedded_device_code) {
    skip_summaries_if(package.summaries, ledger,
                      "it is a static library, an object file or standalone device code, which Python does not import",
                      [&](const DependencySummary& summary) {
                        return is_compiler_input(*summary.binary) &&
                               (is_installed || summary.binary->parse_error.empty());
                      });
  }
  skip_summaries_if(package.summaries, ledger, "it is for another operating system or bitness",
                    [&](const DependencySummary& summary) {
                      const Binary& binary = *summary.binary;
                      return binary.parse_error.empty() && binary.is_loadable() &&
                             (binary.platform.os != primary_platform.os ||
                              binary.platform.bitness != primary_platform.bitness);
                    });
}

std::vector<PackageFiles> group_files_by_package(AnalysisContext& context, const Input& input,
                                                 const TargetConfig& target_config) {
  const PythonEnvironment& environment = *input.python_packages->environment;
  BinaryCache& binary_cache = context.get_binary_cache();
  std::vector<DependencySummary> summaries(input.file_paths.size());
  run_in_parallel(summaries.size(), [&](size_t index) {
    const std::string& path = input.file_paths[index];
    summaries[index] =
        summarize_dependencies(context,
                               {.path = path,
                                .python_packages = input.python_packages.get(),
                                .distribution = environment.find_owner(path, binary_cache.get_status(path))},
                               target_config);
  });
  if (!environment.is_installed) {
    require_symlink_targets(input, summaries);
  }
  // Packages also ship files for other operating systems and bitnesses.
  BinaryPlatform primary_platform{.os = OperatingSystem::macos};
  for (const DependencySummary& summary : summaries) {
    if (const BinaryPlatform platform = summary.binary->platform;
        summary.binary->is_loadable() &&
        std::pair(primary_platform.os, platform.bitness) > std::pair(platform.os, primary_platform.bitness)) {
      primary_platform = platform;
    }
  }

  std::vector<PackageFiles> packages(environment.distributions.size() + 1);
  for (DependencySummary& summary : summaries) {
    const Distribution* owner = summary.unit.distribution;
    const bool is_torch_extension = depends_on_torch(*summary.binary) && (owner == nullptr || !owner->is_torch());
    input.ledger->mark_irrelevant(summary);
    if (summary.is_irrelevant() && !is_torch_extension) {
      continue;
    }
    if (owner != nullptr && owner->is_shadowed) {
      input.ledger->skip(summary.unit.path, format("Python imports another installation of {} first", owner->name));
    } else {
      PackageFiles& package =
          owner != nullptr ? packages[static_cast<size_t>(owner - environment.distributions.data())] : packages.back();
      package.distribution = owner;
      package.summaries.push_back(std::move(summary));
    }
  }
  for (PackageFiles& package : packages) {
    skip_unused_files(package, environment.is_installed, primary_platform, *input.ledger);
  }
  std::erase_if(packages, [](const PackageFiles& package) { return package.summaries.empty(); });
  return packages;
}

void select_package_units(AnalysisContext& context, const TargetConfig& target_config, const Input& input,
                          PackageFiles& package) {
  const PythonEnvironment& environment = *input.python_packages->environment;
  const PreloadBehavior preloading = detect_preloading(context.get_file_system(), package);
  if (!package.is_nvidia()) {
    const Distribution* torch = environment.find_by_name("torch");
    if (environment.is_installed && torch != nullptr && package.distribution != nullptr) {
      skip_other_torch_builds(*package.distribution, *torch, package.summaries, *input.ledger);
    }
    mark_alternative_builds(context.get_binary_cache(), package.distribution, torch, package.summaries, *input.ledger);
  }
  mark_optional_units(package, environment.is_installed);
  remove_indirectly_loaded(package.summaries, *input.ledger);
  for (DependencySummary& summary : package.summaries) {
    summary.unit.preload_behavior = preloading;
    summary = summarize_dependencies(context, summary.unit, target_config);
  }
}

// A package that contains only libraries is evaluated as part of the packages that load it.
void remove_dependency_packages(std::vector<PackageFiles>& packages, InputLedger& ledger) {
  std::map<const Binary*, std::set<const Distribution*>> importers_by_binary;
  for (const PackageFiles& package : packages) {
    if (package.is_nvidia()) {
      continue;
    }
    for (const DependencySummary& summary : package.summaries) {
      for (const Binary* loaded : summary.loaded_binaries) {
        importers_by_binary[loaded].insert(package.distribution);
      }
    }
  }
  const bool has_importers = !importers_by_binary.empty();
  for (PackageFiles& package : packages) {
    const auto is_loaded = [&](const DependencySummary& summary) {
      const auto& importers = importers_by_binary[summary.binary];
      return importers.size() > importers.count(package.distribution);
    };
    const auto is_entry_point = [](const DependencySummary& summary) {
      return summary.binary->is_python_extension || summary.binary->kind == FileKind::program;
    };
    const bool is_library =
        package.is_nvidia() || (package.distribution != nullptr && package.get_distribution_info() == nullptr &&
                                std::ranges::none_of(package.summaries, is_entry_point));
    const bool is_dependency =
        is_library && (std::ranges::any_of(package.summaries, is_loaded) || (package.is_nvidia() && has_importers));
    if (!is_dependency && package.distribution != nullptr) {
      continue;
    }
    for (const DependencySummary& summary : package.summaries) {
      if (is_loaded(summary)) {
        ledger.mark_evaluated(summary.unit.path);
      }
    }
    std::erase_if(package.summaries, is_loaded);
    // A corrupt file of another vendor stays, because nothing shows that it is unused.
    skip_summaries_if(package.summaries, ledger, "no other package loads it", [&](const DependencySummary& summary) {
      return is_dependency && (package.is_nvidia() || summary.binary->parse_error.empty());
    });
  }
}

} // namespace

std::vector<CheckUnit> select_python_check_units(AnalysisContext& context, const Input& input,
                                                 const TargetConfig& target_config) {
  const PythonEnvironment& environment = *input.python_packages->environment;
  std::vector<PackageFiles> packages = group_files_by_package(context, input, target_config);
  run_in_parallel(packages.size(),
                  [&](size_t index) { select_package_units(context, target_config, input, packages[index]); });
  remove_dependency_packages(packages, *input.ledger);

  std::vector<CheckUnit> units;
  const Distribution* torch = environment.is_installed ? environment.find_by_name("torch") : nullptr;
  const auto is_torch_package = [&](const PackageFiles& package) { return package.distribution == torch; };
  // A CPU build of torch still contains the names of CUDA libraries.
  PackageFiles* torch_files =
      torch != nullptr && !torch->cuda_version ? find_first(packages, is_torch_package) : nullptr;
  if (torch_files != nullptr && std::ranges::none_of(torch_files->summaries, can_load_device_code)) {
    for (const DependencySummary& summary : torch_files->summaries) {
      input.ledger->skip(summary.unit.path, "it belongs to a CPU-only build of torch", /*may_contain_cuda=*/false);
    }
    std::erase_if(packages, is_torch_package);
  }
  if (torch != nullptr && std::ranges::none_of(packages, is_torch_package)) {
    units.push_back({.path = torch->record_path,
                     .is_metadata_only = true,
                     .python_packages = input.python_packages.get(),
                     .distribution = torch});
  }
  // An error in torch recurs in each package that depends on it, and is reported for the first unit that has it.
  std::ranges::stable_partition(packages, is_torch_package);
  for (PackageFiles& package : packages) {
    std::ranges::stable_sort(package.summaries, {}, [](const DependencySummary& summary) {
      return std::tie(summary.unit.is_optional, summary.unit.alternative_group);
    });
    std::ranges::transform(package.summaries, std::back_inserter(units), &DependencySummary::unit);
  }
  units.push_back({.path = input.path, .is_metadata_only = true, .python_packages = input.python_packages.get()});
  return units;
}

} // namespace cuvet
