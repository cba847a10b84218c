#include "analysis/live/probe_command.hpp"

#include "analysis/check/check_command.hpp"
#include "analysis/check/suppression.hpp"
#include "analysis/check/targets.hpp"
#include "analysis/live/call_status.hpp"
#include "analysis/live/embedded_helpers.hpp"
#include "analysis/live/module_load_check.hpp"
#include "analysis/live/probe_report.hpp"
#include "analysis/live/runtime_discovery.hpp"
#include "helpers/probe_protocol.hpp"
#include "util/error.hpp"

#include <algorithm>
#include <future>

namespace cuvet {
namespace {

/// Probes spend most of their time waiting, so each gets a thread, whatever the number of CPU cores.
class ProbeLauncher {
public:
  ProbeLauncher(Environment environment, std::chrono::milliseconds timeout)
      : m_environment(std::move(environment)), m_timeout(timeout) {
    // A hit in the JIT cache would mask a broken PTX compiler.
    m_environment["CUDA_CACHE_DISABLE"] = "1";
  }

  std::future<ProbeLog> start_driver_probe(const char* mode, uint64_t gpu_index) const {
    return start_helper(get_driver_probe_binary(), {std::string(k_libcuda_soname), mode, std::to_string(gpu_index)},
                        std::nullopt);
  }

  std::future<ProbeLog> start_runtime_probe(AnalysisContext& context, const std::string& path) const {
    const Binary& runtime = context.get_binary_cache().read(path);
    return start_helper(get_runtime_probe_binary(runtime.platform.bitness),
                        {context.get_file_system().resolve_real_path(path).value_or(path)},
                        runtime.runtime_version.value_or(get_max_runtime_version()));
  }

private:
  std::future<ProbeLog> start_helper(std::string_view helper_binary, std::vector<std::string> arguments,
                                     std::optional<Version> runtime_version) const {
    return std::async(std::launch::async, run_probe_helper, helper_binary, std::move(arguments), m_environment,
                      m_timeout, runtime_version);
  }

  Environment m_environment;
  std::chrono::milliseconds m_timeout;
};

} // namespace

ProbeReport run_probes(const ProbeRequest& request) {
  constexpr uint64_t k_max_gpu_count = 256;
  AnalysisContext context(std::nullopt);
  const Environment environment = make_request_environment({.variables = request.variables});
  for (const std::string& path : request.runtimes) {
    if (const std::string reason = find_runtime_probe_error(context, path); !reason.empty()) {
      throw Error("cannot probe the runtime {}: {}", path, reason);
    }
  }

  const ProbeLauncher launcher(environment, request.time_limit);
  std::future<ProbeLog> first_gpu_probe = launcher.start_driver_probe(probing::modes::k_gpu, 0);
  const std::vector<std::string> runtime_paths =
      request.runtimes.empty() ? find_probeable_runtimes(context, environment) : request.runtimes;
  std::vector<std::future<ProbeLog>> runtime_probes;
  for (const std::string& path : runtime_paths) {
    runtime_probes.push_back(launcher.start_runtime_probe(context, path));
  }

  ProbeLogSet logs{.gpus = {first_gpu_probe.get()}, .has_explicit_runtimes = !request.runtimes.empty()};
  const uint64_t gpu_count = std::min(logs.gpus[0].get_gpu_count(), k_max_gpu_count);
  std::vector<std::future<ProbeLog>> other_gpu_probes;
  for (uint64_t gpu_index = 1; gpu_index < gpu_count; ++gpu_index) {
    other_gpu_probes.push_back(launcher.start_driver_probe(probing::modes::k_gpu, gpu_index));
  }
  for (std::future<ProbeLog>& gpu_probe : other_gpu_probes) {
    logs.gpus.push_back(gpu_probe.get());
  }
  // Runs after the GPU probes, because a GPU in exclusive-process mode accepts only one process.
  if (logs.gpus.size() > 1 && std::ranges::none_of(logs.gpus, &ProbeLog::find_first_failure)) {
    logs.peers = launcher.start_driver_probe(probing::modes::k_peers, 0).get();
  }
  for (size_t i = 0; i < runtime_paths.size(); ++i) {
    logs.runtimes.push_back({runtime_paths[i], runtime_probes[i].get()});
  }
  return build_probe_report(context, environment, logs);
}

Report run_live_check(const CheckRequest& request, std::chrono::milliseconds timeout) {
  if (!request.on.targets.empty() || request.on.root) {
    throw Error("--live uses this machine's driver, so it cannot be combined with --target or --root");
  }
  // Suppressions are applied last, so that they also cover the findings of verify_with_driver.
  CheckRequest unsuppressed_request = request;
  unsuppressed_request.accepted.clear();
  Report report = run_check(unsuppressed_request);
  AnalysisContext context(std::nullopt);
  verify_with_driver(context, make_request_environment(request.on), timeout, report);
  apply_suppressions(report.findings, request.accepted);
  return report;
}

} // namespace cuvet
