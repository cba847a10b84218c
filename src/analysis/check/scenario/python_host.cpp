#include "analysis/check/scenario/python_host.hpp"

#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

const Distribution* find_owning_distribution(BinaryCache& binaries, const PythonPackages& packages,
                                             const std::string& path) {
  return packages.environment->find_owner(path, binaries.get_status(path));
}

bool is_compatible_nvidia_library(const InstalledLibrary& library, const std::optional<Version>& cuda_version) {
  const Distribution* owner = library.owner;
  return owner != nullptr && owner->is_nvidia() &&
         (!cuda_version || !owner->cuda_version || owner->cuda_version->get_major() == cuda_version->get_major());
}

// Prefers NVIDIA's library for the major version of `cuda_version`: wheels for two CUDA major versions can be installed
// together and share a soname, such as libcusparse.so.12.
template <typename Predicate>
std::optional<InstalledLibrary> find_installed_library(BinaryCache& binaries, const PythonPackages& packages,
                                                       const std::optional<Version>& cuda_version,
                                                       std::string_view name_prefix, Predicate matches_name) {
  std::optional<InstalledLibrary> first_match;
  const LibraryIndex& libraries = packages.libraries;
  for (auto entry = libraries.lower_bound(std::string(name_prefix));
       entry != libraries.end() && entry->first.starts_with(name_prefix); ++entry) {
    if (!matches_name(entry->first)) {
      continue;
    }
    InstalledLibrary library{entry->second, find_owning_distribution(binaries, packages, entry->second)};
    if (is_compatible_nvidia_library(library, cuda_version)) {
      return library;
    }
    if (!first_match) {
      first_match = library;
    }
  }
  return first_match;
}

std::optional<InstalledLibrary> find_installed_soname(BinaryCache& binaries, const PythonPackages& packages,
                                                      const std::optional<Version>& cuda_version,
                                                      const std::string& soname) {
  return find_installed_library(binaries, packages, cuda_version, soname,
                                [&](const std::string& name) { return name == soname; });
}

// Returns an empty string if the soname does not follow from the CUDA major version.
std::string infer_library_soname(std::string_view stem, Version cuda_version) {
  constexpr int k_first_major_only_soname = 12;
  if (cuda_version.get_major() >= k_first_major_only_soname && find_library_provider(stem)->has_cuda_major_version) {
    return format("{}.so.{}", stem, cuda_version.get_major());
  }
  if (cuda_version.get_major() != 0 && find_library(stem)->role == LibraryRole::runtime) {
    return format("{}.so.{}.0", stem, cuda_version.get_major());
  }
  return "";
}

class PythonHostBuilder {
public:
  PythonHostBuilder(BinaryCache& binaries, const CheckUnit& unit)
      : m_binaries(binaries), m_unit(unit), m_packages(*unit.python_packages), m_binary(binaries.read(unit.path)) {}

  PythonHost build() && {
    const PythonEnvironment& environment = *m_packages.environment;
    const Distribution* package = m_unit.distribution;
    m_host.is_installed = environment.is_installed;
    add_interpreter_rpath(environment.layout.interpreter_path);
    if (m_unit.preload_behavior != PreloadBehavior::not_analyzed && m_binary.kind == FileKind::library) {
      const Requirement* torch_requirement = package != nullptr ? package->find_requirement("torch") : nullptr;
      const Distribution* torch = environment.is_installed ? environment.find_by_name("torch") : nullptr;
      if (torch != nullptr && package != torch &&
          (depends_on_torch(m_binary) || (torch_requirement != nullptr && !torch_requirement->is_optional))) {
        add_distribution_preloads(*torch);
        add_preload_if_exists(join_path(torch->base_directory, "torch/lib/libtorch_python.so"));
      }
      if (package != nullptr && package->info != nullptr) {
        add_package_libraries(*package);
      }
    }
    m_host.is_declared_dependency = [package, dlopen_names = m_host.dlopen_names,
                                     is_installed = environment.is_installed](const std::string& name) {
      return name.starts_with("libpython3") ||
             (!is_installed && package != nullptr &&
              (package->find_library_requirement(name) != nullptr || contains_value(dlopen_names, name)));
    };
    m_host.get_symbol_prefixes = [](const std::string& library) {
      const ProviderInfo* provider = find_library_provider(library);
      return provider != nullptr && (provider->is_nvidia || is_torch_library(library)) ? provider->symbol_prefixes : "";
    };
    return std::move(m_host);
  }

private:
  // conda's interpreter has an RPATH, which applies to every library that it loads.
  void add_interpreter_rpath(const std::string& interpreter) {
    const auto real_path =
        interpreter.empty() ? std::nullopt : m_binaries.get_file_system().resolve_real_path(interpreter);
    if (!real_path) {
      return;
    }
    const Linkage& linkage = m_binaries.read(*real_path).linkage;
    if (!linkage.runpath) {
      m_host.rpath = replace_all(linkage.rpath.value_or(""), "$ORIGIN", get_parent_directory(*real_path));
    }
  }

  void add_preload_if_exists(const std::string& path) {
    if (m_binaries.get_status(path)) {
      m_host.preload_paths.push_back(path);
    }
  }

  std::optional<InstalledLibrary> find_library_by_stem(const Distribution& dependent, std::string_view stem) const {
    // `stem` is lowercase and file names may not be (libnvJitLink), but their first five characters always are.
    auto library = find_installed_library(
        m_binaries, m_packages, dependent.cuda_version, stem.substr(0, 5),
        [&](const std::string& name) { return contains(name, ".so.") && compute_library_key(name) == stem; });
    return library && is_compatible_nvidia_library(*library, dependent.cuda_version) ? library : std::nullopt;
  }

  // Preloads dependencies before their dependents, as cuda.pathfinder does.
  void add_dependency_preloads(const Binary& binary, const std::optional<Version>& cuda_version) {
    std::vector<std::string> names = binary.linkage.needed;
    if (binary.library == nullptr) {
      append_all(names, binary.dlopen_names);
    }
    if (&binary == &m_binary) {
      append_all(names, m_host.dlopen_names);
    }
    for (const std::string& name : names) {
      if (find_library(name) == nullptr || contains_value(m_visited_names, name)) {
        continue;
      }
      const auto library = find_installed_soname(m_binaries, m_packages, cuda_version, name);
      if (library && library->owner != nullptr) {
        m_visited_names.push_back(name);
        add_dependency_preloads(m_binaries.read(library->path), cuda_version);
        m_host.preload_paths.push_back(library->path);
      }
    }
  }

  void add_distribution_preloads(const Distribution& distribution) {
    const DistributionInfo& info = *distribution.info;
    if (!info.first_loaded_path.empty()) {
      add_preload_if_exists(join_path(distribution.base_directory, info.first_loaded_path));
    }
    for (const std::string_view stem : split_nonempty(info.preloaded_stems)) {
      if (stem == "*") {
        add_dependency_preloads(m_binary, distribution.cuda_version);
      } else if (const auto library = find_library_by_stem(distribution, stem)) {
        m_host.preload_paths.push_back(library->path);
      }
    }
  }

  void add_package_libraries(const Distribution& package) {
    if (!m_unit.is_optional) {
      for (const std::string_view stem : split_nonempty(package.info->dlopen_stems)) {
        const auto library = find_library_by_stem(package, stem);
        m_host.dlopen_names.push_back(library ? std::string(get_file_name(library->path))
                                              : infer_library_soname(stem, package.cuda_version.value_or(Version())));
      }
    }
    std::erase(m_host.dlopen_names, "");
    m_host.dlopen_caller_suffix = package.info->dlopen_caller_pattern;
    if (m_unit.preload_behavior == PreloadBehavior::known_libraries) {
      add_distribution_preloads(package);
    }
  }

  BinaryCache& m_binaries;
  const CheckUnit& m_unit;
  const PythonPackages& m_packages;
  const Binary& m_binary;
  PythonHost m_host;
  std::vector<std::string> m_visited_names;
};

} // namespace

bool depends_on_torch(const Binary& binary) {
  return std::ranges::any_of(binary.linkage.needed, [](const std::string& name) {
    return (contains(name, "torch") || contains(name, "c10")) && is_torch_library(name);
  });
}

void add_python_host(BinaryCache& binaries, const CheckUnit& unit, LoadContext& context) {
  if (binaries.read(unit.path).kind == FileKind::library) {
    context.sibling_libraries = unit.preload_behavior == PreloadBehavior::none
                                    ? &unit.python_packages->non_nvidia_libraries
                                    : &unit.python_packages->libraries;
  }
  context.python = PythonHostBuilder(binaries, unit).build();
}

PythonPackageUsage collect_python_package_usage(BinaryCache& binaries, const CheckUnit& unit, const Process& process) {
  const PythonPackages& packages = *unit.python_packages;
  PythonPackageUsage usage{.environment = packages.environment.get(),
                           .distribution = unit.distribution,
                           .display_name = unit.distribution != nullptr && !unit.is_optional
                                               ? unit.distribution->format_label()
                                               : unit.path};
  for (const LoadedObject& object : process.link_map.objects) {
    usage.object_owners.push_back(object.is_metadata_only ? nullptr
                                                          : find_owning_distribution(binaries, packages, object.path));
    usage.object_file_ids.push_back(binaries.get_status(object.path).value_or(FileStatus()).id);
  }
  const auto cuda_version = unit.distribution != nullptr ? unit.distribution->cuda_version : std::nullopt;
  for (const LibraryLookup& lookup : process.link_map.lookups) {
    if (find_library(lookup.name) == nullptr) {
      continue;
    }
    std::vector<std::string> names = lookup.alternative_names;
    names.push_back(lookup.outcome == LookupOutcome::found
                        ? process.link_map.objects[lookup.object_index].binary->linkage.soname
                        : lookup.name);
    for (const std::string& name : names) {
      const auto library = find_installed_soname(binaries, packages, cuda_version, name);
      if (library && library->owner != nullptr) {
        const std::string directory = get_parent_directory(library->path);
        usage.installed_libraries.emplace(
            lookup.name,
            InstalledLibrary{
                join_path(binaries.get_file_system().resolve_real_path(directory).value_or(directory), name),
                library->owner});
      }
    }
  }
  if (!process.unresolved_symbols.empty()) {
    const LoadedObject* libc10 = process.link_map.find_object("libc10.so");
    usage.has_torch_cxx11_abi = libc10 != nullptr && binaries.contains_text(libc10->path, "__cxx11");
  }
  return usage;
}

} // namespace cuvet
