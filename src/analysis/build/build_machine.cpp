#include "analysis/build/build_machine.hpp"

#include "analysis/check/result_summary.hpp"
#include "facts/package/distribution.hpp"
#include "facts/package/python_layout.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"

namespace cuvet::project {

namespace {

// The prefix of the active Python environment, else the interpreter on PATH, else empty.
std::string find_active_python(const FileSystem& files, const Environment& environment) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string* prefix = find_env_variable(environment, variable);
    if (prefix != nullptr && !prefix->empty()) {
      return *prefix;
    }
  }
  const std::string search_path = get_program_search_path(environment);
  const std::string path = find_program(files, search_path, "python");
  return path.empty() ? find_program(files, search_path, "python3") : path;
}

std::optional<TorchInstallation> read_torch_installation(const FileSystem& files, const Environment& environment) {
  const std::string python_path = find_active_python(files, environment);
  const auto layout = python_path.empty() ? std::nullopt : find_python_layout(files, python_path, environment);
  if (!layout) {
    return std::nullopt;
  }
  for (const std::string& record_path : list_package_records(files, *layout)) {
    if (Distribution::parse_record_name(record_path).is_torch()) {
      const Distribution torch = Distribution::read(files, record_path);
      return TorchInstallation{join_path(torch.base_directory, "torch"), torch.version, torch.cuda_version};
    }
  }
  return std::nullopt;
}

} // namespace

BuildMachine::BuildMachine(const MachineRequest& request) : m_context(request.root) {
  const MachineRequest local_request{.root = request.root, .variables = request.variables};
  m_environment = make_request_environment(local_request);
  std::vector<TargetGpu> local_gpus = read_target_gpus(local_request);
  m_facts.has_local_gpu = !local_gpus.empty();
  for (const TargetGpu& gpu : local_gpus) {
    if (gpu.arch) {
      append_unique(m_facts.local_archs, *gpu.arch);
    }
  }
  m_facts.targets = request.targets.empty() ? std::move(local_gpus) : read_target_gpus(request);
}

std::vector<TargetGpu> BuildMachine::read_target_gpus(const MachineRequest& request) {
  const TargetSet targets = read_targets(m_context, request, HostDetailLevel::runtime_only);
  append_all(m_snapshot_errors, targets.unreadable_snapshots);
  std::vector<TargetGpu> target_gpus;
  for (const Target& group : targets.groups) {
    const TargetConfig& config = group.config;
    for (const Gpu& gpu : config.gpu_selection.gpus) {
      const Scenario scenario =
          resolve_scenario(m_context.get_binary_cache(),
                           m_context.get_process({std::string(k_generic_program_path)}, config), config, &gpu);
      target_gpus.push_back(
          {.label = group.format_label(format_target_name(config.host, {gpu})),
           .name = gpu.model.name,
           .machine_names = group.machine_names,
           .arch = gpu.model.arch,
           .driver = scenario.driver.value_or(Driver::make_newest_for_gpu(gpu.model.arch.value_or(Arch()))),
           .jit = scenario.jit});
    }
  }
  return target_gpus;
}

bool BuildMachine::load_installed_tools() {
  if (m_are_tools_loaded) {
    return false;
  }
  m_facts.installed_toolkits = get_toolkits();
  m_facts.installed_compilers = get_compilers();
  m_are_tools_loaded = true;
  return true;
}

const ToolkitInstallation* BuildMachine::find_toolkit_in(const std::string& directory) const {
  const auto& toolkit =
      m_toolkits_by_directory.get(directory, [&] { return read_toolkit_installation(get_files(), directory); });
  return toolkit ? &*toolkit : nullptr;
}

const ToolkitInstallation* BuildMachine::find_active_toolkit(const std::string& search_path) const {
  return m_active_toolkits_by_search_path.get(search_path, [&]() -> const ToolkitInstallation* {
    if (const std::string root = find_active_toolkit_root(get_files(), search_path); !root.empty()) {
      return find_toolkit_in(root);
    }
    if (m_environment.contains("PATH")) {
      return nullptr;
    }
    // With --root, PATH is unknown. Assume that it has the default toolkit, or the only one.
    const std::string* cuda_home = find_env_variable(m_environment, "CUDA_HOME");
    if (const ToolkitInstallation* toolkit = find_toolkit_in(cuda_home != nullptr ? *cuda_home : "/usr/local/cuda")) {
      return toolkit;
    }
    return get_toolkits().size() == 1 ? &get_toolkits().front() : nullptr;
  });
}

const std::vector<ToolkitInstallation>& BuildMachine::get_toolkits() const {
  return m_toolkits.get([&] { return read_toolkit_installations(get_files(), m_environment); });
}

const std::vector<HostCompiler>& BuildMachine::get_compilers() const {
  return m_compilers.get([&] { return find_host_compilers(get_files(), get_program_search_path(m_environment)); });
}

const std::optional<HostCompiler>& BuildMachine::find_compiler_at(const std::string& path) const {
  return m_compilers_by_path.get(path, [&] { return detect_host_compiler(get_files(), path); });
}

const std::optional<TorchInstallation>& BuildMachine::find_torch() const {
  return m_torch.get([&] { return read_torch_installation(get_files(), m_environment); });
}

} // namespace cuvet::project
