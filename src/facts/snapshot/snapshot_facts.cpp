#include "facts/snapshot/snapshot_facts.hpp"

#include "cuda/toolkit.hpp"
#include "facts/snapshot/anonymize.hpp"
#include "facts/snapshot/path_redactor.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

std::string format_loaded_driver(const Driver& driver, KernelModuleFlavor flavor) {
  if (!driver.version) {
    return "CUDA " + driver.cuda_version.str();
  }
  std::string text = driver.version->str();
  if (flavor != KernelModuleFlavor::unknown) {
    text += flavor == KernelModuleFlavor::open ? ", open" : ", proprietary";
  }
  return format("{} (CUDA {}{})", text, driver.cuda_version.str(), driver.is_cuda_version_exact ? "" : " or newer");
}

bool is_recorded_driver_library(const RecordedLibrary& library) {
  return is_libcuda(library.name) || library.name.starts_with("libnvidia-");
}

std::string format_gpu_summary(const std::vector<Gpu>& gpus) {
  std::vector<std::string> names;
  for (const Gpu& gpu : gpus) {
    names.push_back(format("{} ({}{})", gpu.model.name,
                           gpu.model.arch ? gpu.model.arch->to_string() : "architecture unknown",
                           gpu.is_bound_to_other_driver() ? ", held by " + gpu.bound_driver : ""));
  }
  std::vector<std::string> counted_names;
  for (const std::string& name : names) {
    const auto count = std::ranges::count(names, name);
    append_unique(counted_names, count == 1 ? name : format("{} x {}", count, name));
  }
  return names.empty() ? "none from NVIDIA" : join_strings(counted_names, ", ");
}

std::string describe_recorded_binary(const Binary& binary) {
  if (!binary.parse_error.empty()) {
    return binary.parse_error;
  }
  if (binary.driver && binary.driver->is_stub) {
    return "a stub";
  }
  if (binary.library_version) {
    return binary.library_version->str();
  }
  if (binary.runtime_version) {
    return "CUDA " + binary.runtime_version->str();
  }
  return join_strings(binary.linkage.version_definitions, " ");
}

std::string format_recorded_file(const RecordedFile& file) {
  const std::string description = describe_recorded_binary(file.binary);
  return description.empty() ? file.candidate.path : format("{} ({})", file.candidate.path, description);
}

std::string format_driver_support(const Driver& driver, const std::vector<Gpu>& gpus) {
  std::vector<std::string> archs;
  for (const Gpu& gpu : gpus) {
    if (gpu.model.arch && gpu.is_listed_by_driver) {
      append_unique(archs, gpu.model.arch->to_string());
    }
  }
  const bool supports_any_minor = get_nearest_toolkit(driver.cuda_version).min_compatible_driver.has_value();
  return format("CUDA up to {}{}; PTX up to {}{}",
                supports_any_minor ? format("{}.x", driver.cuda_version.get_major()) : driver.cuda_version.str(),
                archs.empty() ? "" : " with code for " + format_list(archs), driver.max_ptx_version.str(),
                driver.is_newer_than_tables ? "; perhaps newer" : "");
}

enum class Visibility : uint8_t { summary, detail };

class SnapshotFactCollector {
public:
  SnapshotFactCollector(const Snapshot& snapshot, bool with_libraries) : m_host(snapshot.host) {
    const std::array platform_suffixes = {"", ", WSL2", ", Jetson"};
    add_fact(SnapshotSection::system, "system",
             format("{}{}{}, {}", m_host.distribution_ids.empty() ? "Linux" : m_host.distribution_ids[0],
                    platform_suffixes.at(static_cast<size_t>(m_host.platform)),
                    m_host.is_container ? ", in a container" : "", snapshot.recorded_system->platform.to_string()));
    add_fact(SnapshotSection::gpus, "GPUs", format_gpu_summary(m_host.gpus));
    add_kernel_module_facts();
    add_device_facts();
    if (with_libraries) {
      add_library_facts(*snapshot.recorded_system);
    }
    add_driver_installation_facts();
    add_tool_facts();
    for (const auto& [name, value] : snapshot.job_variables) {
      add_fact(SnapshotSection::variables, name, quote_shell_argument(value),
               name.starts_with("CUDA_") ? Visibility::summary : Visibility::detail);
    }
  }

  std::vector<SnapshotFact> facts;

private:
  // A fact with an empty `value` is omitted.
  void add_fact(SnapshotSection section, std::string name, std::string value,
                Visibility visibility = Visibility::summary) {
    if (!value.empty()) {
      facts.push_back({section, {std::move(name), std::move(value)}, visibility == Visibility::detail});
    }
  }

  void add_kernel_module_facts() {
    const LinuxKernel& kernel = m_host.kernel;
    const auto& driver = m_host.kernel_driver;
    const bool is_linux_pc = m_host.platform == HostPlatform::linux_pc;
    const char* name = is_linux_pc ? "kernel module" : "driver";
    if (driver) {
      add_fact(SnapshotSection::kernel_module, name, format_loaded_driver(*driver, kernel.loaded_flavour));
    } else {
      add_fact(SnapshotSection::kernel_module, name, is_linux_pc ? "not loaded" : "version unknown",
               m_host.gpus.empty() ? Visibility::detail : Visibility::summary);
    }
    add_fact(SnapshotSection::kernel_module, "kernel", kernel.release, Visibility::detail);
    if (const KernelModuleFile& file = kernel.module_file; !file.path.empty()) {
      const bool is_loaded_version = driver && driver->version == file.version;
      add_fact(SnapshotSection::kernel_module, "module on disk", file.version ? file.version->str() : "version unknown",
               is_loaded_version ? Visibility::detail : Visibility::summary);
    }
    add_fact(SnapshotSection::kernel_module, "module elsewhere", join_strings(kernel.other_module_paths, ", "),
             Visibility::detail);
    add_fact(SnapshotSection::kernel_module, "kernel headers", kernel.has_headers ? "installed" : "",
             Visibility::detail);
    add_fact(SnapshotSection::kernel_module, "Secure Boot", kernel.has_secure_boot ? "on" : "", Visibility::detail);
    add_fact(SnapshotSection::kernel_module, "module blacklisted in", kernel.blacklist_path, Visibility::detail);
    add_fact(SnapshotSection::kernel_module, "nvidia-modprobe", kernel.has_nvidia_modprobe ? "installed" : "",
             Visibility::detail);
  }

  void add_device_facts() {
    // Indexed by DeviceNodeState and ServiceState.
    constexpr std::array k_node_states = {"usable", "missing", "wrong device numbers", "not accessible to this user"};
    constexpr std::array k_service_states = {"not installed", "stopped", "running", "installed"};
    for (const DeviceNode& node : m_host.device_nodes) {
      add_fact(SnapshotSection::devices, node.path, k_node_states.at(static_cast<size_t>(node.state)),
               Visibility::detail);
    }
    if (const NvSwitchFabric& fabric = m_host.fabric; fabric.switch_count != 0) {
      const char* state =
          m_host.is_container ? "is the host's" : k_service_states.at(static_cast<size_t>(fabric.manager_state));
      add_fact(SnapshotSection::devices, "NVSwitches",
               format("{}; fabric manager {}{}", fabric.switch_count,
                      fabric.manager_version ? fabric.manager_version->str() + " " : "", state));
    }
  }

  void add_library_facts(const RecordedSystem& system) {
    for (const RecordedLibrary& library : system.libraries) {
      const RecordedFile* file = library.find_selected_file();
      const bool is_main_library = library.name == k_libcuda_soname;
      const bool is_in_summary = is_main_library && (file != nullptr || !m_host.gpus.empty());
      add_fact(is_recorded_driver_library(library) ? SnapshotSection::driver_libraries : SnapshotSection::libraries,
               is_main_library ? format("libcuda, {}-bit", library.bitness) : library.name,
               file != nullptr ? format_recorded_file(*file) : "none",
               is_in_summary ? Visibility::summary : Visibility::detail);
    }
    add_fact(SnapshotSection::driver_libraries, "LD_LIBRARY_PATH", join_strings(system.library_path, ":"),
             Visibility::detail);
  }

  void add_driver_installation_facts() {
    std::vector<std::string> installers = m_host.installers.packages;
    if (m_host.installers.has_runfile) {
      installers.emplace_back("NVIDIA's .run installer");
    }
    add_fact(SnapshotSection::driver_libraries, "installed by", format_list(installers));
    if (m_host.kernel_driver && !m_host.gpus.empty()) {
      facts.push_back({.section = SnapshotSection::kernel_module,
                       .fact = {"driver serves", format_driver_support(*m_host.kernel_driver, m_host.gpus)},
                       .is_derived = true});
    }
  }

  void add_tool_facts() {
    for (const ToolkitInstallation& toolkit : m_host.tools.toolkits) {
      add_fact(
          SnapshotSection::tools, "toolkit " + toolkit.path,
          format(
              "CUDA {} ({}{}{})", toolkit.version.str(), to_string(toolkit.layout), toolkit.has_nvcc ? "" : ", no nvcc",
              toolkit.referencing_variables.empty() ? "" : "; named by " + format_list(toolkit.referencing_variables)));
      facts.back().fact.path = toolkit.path;
    }
    const auto& toolkits = m_host.tools.toolkits;
    add_fact(SnapshotSection::tools, "toolkits", toolkits.empty() ? "none found" : "");
    add_fact(SnapshotSection::tools, "CUDA_HOME", m_host.tools.invalid_cuda_home, Visibility::detail);
    add_fact(SnapshotSection::tools, "host compiler",
             m_host.tools.gcc_version ? "gcc " + m_host.tools.gcc_version->str() : "no gcc found");
    std::vector<Arch> archs;
    for (const ArchInfo& info : get_known_archs()) {
      if (std::ranges::any_of(toolkits, [&](const ToolkitInstallation& toolkit) {
            return toolkit.has_nvcc && info.is_supported_by(toolkit.version);
          })) {
        archs.push_back(info.arch);
      }
    }
    add_fact(SnapshotSection::tools, "builds for",
             archs.empty() ? "" : format("{} to {}", archs.front().to_string(), archs.back().to_string()));
  }

  const Host& m_host;
};

struct ComparableFact {
  SnapshotFact original;
  /// The name and value in the form that both snapshots can provide.
  std::string name_key;
  std::string value_key;
  bool is_paired = false;
};

bool has_redacted_paths(const Snapshot& snapshot) {
  return std::ranges::any_of(collect_snapshot_facts(snapshot), [](const SnapshotFact& snapshot_fact) {
    return has_placeholder(snapshot_fact.fact.name) || has_placeholder(snapshot_fact.fact.value);
  });
}

std::vector<ComparableFact> collect_comparable_facts(const Snapshot& snapshot, bool redact) {
  std::vector<SnapshotFact> originals = collect_snapshot_facts(snapshot);
  // Redaction never adds or removes a fact, so the two lists are parallel.
  const std::vector<SnapshotFact> keys = redact ? collect_snapshot_facts(redact_for_comparison(snapshot)) : originals;
  std::vector<ComparableFact> facts;
  facts.reserve(originals.size());
  for (size_t index = 0; index < originals.size(); ++index) {
    facts.push_back({std::move(originals[index]), remove_placeholder_numbers(keys.at(index).fact.name),
                     remove_placeholder_numbers(keys.at(index).fact.value)});
  }
  return facts;
}

// Marks both facts as paired if `candidates` has a counterpart of `fact`. Otherwise returns null.
const ComparableFact* match_fact(ComparableFact& fact, std::vector<ComparableFact>& candidates, bool match_value) {
  ComparableFact* counterpart = find_first(candidates, [&](const ComparableFact& candidate) {
    return !candidate.is_paired && is_same_redacted_text(fact.name_key, candidate.name_key) &&
           (!match_value || is_same_redacted_text(fact.value_key, candidate.value_key));
  });
  if (counterpart != nullptr) {
    fact.is_paired = true;
    counterpart->is_paired = true;
  }
  return counterpart;
}

} // namespace

std::vector<SnapshotFact> collect_snapshot_facts(const Snapshot& snapshot, bool with_libraries) {
  return SnapshotFactCollector(snapshot, with_libraries).facts;
}

std::vector<SnapshotDifference> compare_snapshots(const Snapshot& before, const Snapshot& after) {
  const bool redact = has_redacted_paths(before) || has_redacted_paths(after);
  std::vector<ComparableFact> old_facts = collect_comparable_facts(before, redact);
  std::vector<ComparableFact> new_facts = collect_comparable_facts(after, redact);
  // Toolkits whose paths differ only in redacted components have the same name, so unchanged facts are paired first.
  for (ComparableFact& fact : new_facts) {
    match_fact(fact, old_facts, /*match_value=*/true);
  }
  std::vector<SnapshotDifference> differences;
  const auto add_difference = [&](const SnapshotFact& snapshot_fact) -> FactChange& {
    differences.push_back({snapshot_fact.section, {snapshot_fact.fact.name}, snapshot_fact.is_derived});
    return differences.back().change;
  };
  for (ComparableFact& fact : new_facts) {
    if (fact.is_paired) {
      continue;
    }
    FactChange& change = add_difference(fact.original);
    change.after = fact.original.fact.value;
    if (const ComparableFact* old_fact = match_fact(fact, old_facts, /*match_value=*/false)) {
      change.before = old_fact->original.fact.value;
    }
  }
  for (const ComparableFact& fact : old_facts) {
    if (!fact.is_paired) {
      add_difference(fact.original).before = fact.original.fact.value;
    }
  }
  std::ranges::stable_sort(differences, {}, &SnapshotDifference::section);
  return differences;
}

Snapshot replace_snapshot_section(Snapshot base, const Snapshot& source, SnapshotSection section) {
  Host& host = base.host;
  switch (section) {
  case SnapshotSection::system:
    host.platform = source.host.platform;
    host.is_container = source.host.is_container;
    break;
  case SnapshotSection::gpus: host.gpus = source.host.gpus; break;
  case SnapshotSection::kernel_module:
    host.kernel_driver = source.host.kernel_driver;
    host.kernel = source.host.kernel;
    break;
  case SnapshotSection::devices:
    host.device_nodes = source.host.device_nodes;
    host.fabric = source.host.fabric;
    break;
  case SnapshotSection::driver_libraries:
    base.recorded_system = source.recorded_system;
    host.installers = source.host.installers;
    break;
  case SnapshotSection::tools: host.tools = source.host.tools; break;
  case SnapshotSection::variables: base.job_variables = source.job_variables; break;
  case SnapshotSection::libraries: break; // No host rule depends on these.
  }
  return base;
}

} // namespace cuvet
