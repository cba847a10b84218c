#include "analysis/check/targets.hpp"

#include "analysis/check/result_summary.hpp"
#include "facts/host/target_spec.hpp"
#include "facts/loader/glibc.hpp"
#include "facts/snapshot/fleet.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cuvet {
namespace {

bool is_local_request(const MachineRequest& request) { return request.targets.empty() && !request.root; }

// Keeps only the variables that affect a program, because each fix copies the environment. PATH matters only for DLLs:
// if --env sets it, or if WSL has added Windows directories to it.
Environment make_program_environment(const MachineRequest& request) {
  Environment environment = make_request_environment(request);
  std::erase_if(environment, [&](const auto& entry) {
    const auto& [name, value] = entry;
    return !name.starts_with("CUDA_") && !name.starts_with("LD_") && !name.starts_with("PYTHON") &&
           name != "CONDA_PREFIX" && name != "HOME" &&
           !(name == "PATH" && (request.variables.contains(name) || contains(value, ":/mnt/c/")));
  });
  return environment;
}

// "h100" names the GPU even if a directory of that name exists.
bool is_snapshot_path(const FileSystem& files, const std::string& target) {
  if (to_lowercase(target).ends_with(".json") || target.starts_with('/') || target.starts_with('.')) {
    return true;
  }
  if (contains(target, "/")) {
    // Pasted lines contain slashes too: "[N/A]", "Mobile / Max-Q", "gres/gpu:a100=4".
    return target.find_first_of(",:[\n") == std::string::npos || files.exists(target);
  }
  try {
    return files.exists(target) && parse_target_hosts(target).empty();
  } catch (const Error&) {
    return true;
  }
}

std::optional<CpuArch> detect_local_cpu(AnalysisContext& context) {
  return convert_elf_machine(detect_native_platform(context.get_file_system()).elf_machine);
}

// With several ELF interpreters (multiarch) or none (musl), the files do not show which CPU is the native one.
bool is_local_cpu_certain(const FileSystem& files) {
  // EM_X86_64, EM_AARCH64 and EM_PPC64.
  constexpr std::array k_platforms = {BinaryPlatform{62, 64}, BinaryPlatform{183, 64}, BinaryPlatform{21, 64}};
  return std::ranges::count_if(k_platforms, [&](BinaryPlatform platform) {
           return files.exists(get_default_interpreter(platform));
         }) == 1;
}

bool requires_matching_cpu(const Host& host) { return host.is_generation_member && host.cpu; }

} // namespace

std::string Target::format_name() const {
  return format_label(format_target_name(config.host, config.gpu_selection.gpus));
}

std::string Target::format_label(const std::string& gpu_and_driver) const {
  return machine_names.empty() ? gpu_and_driver : format("{} [{}]", gpu_and_driver, format_list(machine_names, 2));
}

Environment make_request_environment(const MachineRequest& request) {
  Environment environment = is_local_request(request) ? get_process_environment() : Environment();
  for (const auto& [name, value] : request.variables) {
    environment[name] = value;
  }
  return environment;
}

Snapshot capture_request_snapshot(AnalysisContext& context, const MachineRequest& request,
                                  SnapshotLibraryScope libraries) {
  const Environment environment = make_request_environment(request);
  return capture_snapshot(
      context.get_binary_cache(), context.get_system_loaders(),
      read_host(context.get_file_system(), environment, HostDetailLevel::full, is_local_request(request)), environment,
      libraries);
}

Target make_snapshot_target(std::shared_ptr<const Snapshot> snapshot, bool job_variables,
                            const Environment& overrides) {
  Environment environment = overrides;
  if (!snapshot->recorded_system->library_path.empty()) {
    environment.emplace("LD_LIBRARY_PATH", join_strings(snapshot->recorded_system->library_path, ":"));
  }
  if (job_variables) {
    environment.insert(snapshot->job_variables.begin(), snapshot->job_variables.end());
  }
  Host host = snapshot->host;
  host.cpu = convert_elf_machine(snapshot->recorded_system->platform.elf_machine);
  return {TargetConfig::create(std::move(host), std::move(environment), snapshot->recorded_system),
          std::move(snapshot)};
}

TargetSet read_targets(AnalysisContext& context, const MachineRequest& request, HostDetailLevel detail,
                       GenerationScope generation_scope) {
  const Environment environment = make_program_environment(request);
  if (request.targets.empty() && detail == HostDetailLevel::full) {
    return {.groups = {make_snapshot_target(std::make_shared<Snapshot>(capture_request_snapshot(
                                                context, request, SnapshotLibraryScope::drivers_only)),
                                            true)}};
  }
  TargetSet targets{.environment_overrides = {request.variables.begin(), request.variables.end()}};
  if (request.targets.empty()) {
    Host host = read_host(context.get_file_system(), environment, detail, is_local_request(request));
    if (is_local_cpu_certain(context.get_file_system())) {
      host.cpu = detect_local_cpu(context);
    }
    targets.groups = {{TargetConfig::create(std::move(host), environment)}};
    return targets;
  }

  // Snapshot paths are not relative to --root.
  const auto files = make_real_file_system();
  for (const std::string& target : request.targets) {
    if (!is_snapshot_path(*files, target)) {
      for (Host& host : parse_target_hosts(target)) {
        if (generation_scope == GenerationScope::any_cpu || !requires_matching_cpu(host) ||
            host.cpu == detect_local_cpu(context)) {
          targets.groups.push_back(
              {.config = TargetConfig::create(std::move(host), environment), .description = target});
        }
      }
      continue;
    }
    Fleet fleet = read_fleet(*files, target, request.job_variables);
    for (MachineGroup& group : fleet.groups) {
      targets.groups.push_back(make_snapshot_target(group.snapshot, request.job_variables, environment));
      targets.groups.back().machine_names = std::move(group.machine_names);
    }
    for (const auto& [path, cause] : fleet.read_errors) {
      targets.unreadable_snapshots.push_back(make_unreadable_input_finding(path, cause));
    }
  }
  return targets;
}

bool is_target_applicable(const Scenario& scenario) {
  // For standalone device code, the link map has this machine's platform.
  return !requires_matching_cpu(scenario.host) ||
         scenario.host.cpu == convert_elf_machine(scenario.process.link_map.platform.elf_machine);
}

void remove_inapplicable_targets(TargetSet& targets, Report& report) {
  const size_t target_count = targets.groups.size();
  std::vector<bool> is_kept;
  is_kept.reserve(target_count);
  for (const Target& target : targets.groups) {
    is_kept.push_back(!requires_matching_cpu(target.config.host));
  }
  for (size_t index = 0; index < report.results.size(); ++index) {
    if (report.results[index].verdict != Verdict::no_cuda) {
      is_kept[index % target_count] = true;
    }
  }
  const auto filter_by_target = [&](auto& items) {
    auto all_items = std::exchange(items, {});
    for (size_t index = 0; index < all_items.size(); ++index) {
      if (is_kept[index % target_count]) {
        items.push_back(std::move(all_items[index]));
      }
    }
  };
  filter_by_target(report.results);
  filter_by_target(targets.groups);
  report.target_count = targets.groups.size();
}

} // namespace cuvet
