#include "analysis/live/untraced_processes.hpp"

#include "analysis/live/call_status.hpp"
#include "analysis/live/failure_report.hpp"
#include "diagnostics/rule_id.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/os/memory_file.hpp"
#include "util/os/signals.hpp"
#include "util/strings.hpp"

#include <set>

namespace cuvet {
namespace {

// Searches as execvp does. Empty if `exec.name` is not on PATH.
std::string resolve_exec_path(const FileSystem& files, const ExecRecord& exec, const Environment& environment) {
  if (contains(exec.name, "/")) {
    return exec.name.starts_with('/') ? exec.name : join_path(exec.working_directory, exec.name);
  }
  const std::string* path_variable = find_env_variable(environment, "PATH");
  const std::string_view search_path = path_variable != nullptr ? std::string_view(*path_variable) : "/bin:/usr/bin";
  for (const std::string_view directory : split_string(search_path, ":")) {
    if (std::string path = join_path(directory, exec.name); files.exists(path)) {
      return path;
    }
  }
  return {};
}

Finding make_not_traced_finding(std::string_view subject, std::string reason) {
  return {.rule = to_string(RuleId::not_traced),
          .severity = Severity::warning,
          .message = format("{} was not traced, so CUDA calls may have failed undetected", subject),
          .evidence = {std::move(reason)}};
}

std::string describe_untraced_reason(const Binary& binary) {
  if (binary.kind == FileKind::program && binary.linkage.interpreter.empty()) {
    return "it is linked statically, so ld.so does not load the tracer";
  }
  if (binary.platform.bitness == 32) {
    return "it is a 32-bit program";
  }
  return "ld.so did not load the tracer, as happens after a change of user ID or with a C library other than glibc";
}

Finding make_untraced_program_finding(const std::string& name, const Binary& binary) {
  Finding finding = make_not_traced_finding(name, describe_untraced_reason(binary));
  finding.path = name;
  finding.fixes = {
      {"put cuvet run directly before the program that uses CUDA; otherwise, run cuvet check on its files"}};
  return finding;
}

// Excludes static tools such as ldconfig, which are common, and the set-user-ID nvidia-modprobe, which libcuda runs.
bool is_potential_cuda_user(AnalysisContext& context, const std::string& path, const Environment& environment) {
  if (get_file_name(path).starts_with("nvidia-")) {
    return false;
  }
  const bool is_dynamic = !context.get_binary_cache().read(path).linkage.interpreter.empty();
  return is_dynamic || context.resolve_dependencies({path}, TargetConfig::create({}, environment)).uses_cuda;
}

// Before CUDA 12.0, the runtime loads modules through a private driver interface, which the tracer cannot hook.
bool uses_private_module_loading(BinaryCache& binaries, const std::string& path) {
  const Version first_public_version(12, 0);
  const LibraryInfo* library = find_library(path);
  if (library != nullptr &&
      (library->role != LibraryRole::kernel_dispatcher || library->find_min_cuda(path) >= first_public_version)) {
    return false;
  }
  const auto runtime_version = binaries.read(path).runtime_version;
  return runtime_version && runtime_version < first_public_version;
}

std::vector<FailureContext> collect_possible_failures(AnalysisContext& context, const Trace& trace,
                                                      const RunReport& report, const Environment& environment) {
  std::vector<FailureContext> failures;
  const auto add_failure = [&](const TraceEvent& event, FailureStage stage, const std::string& path) {
    failures.push_back(make_failure_context(trace, event, stage));
    failures.back().candidate_paths = {path};
  };
  const bool has_crashed = report.signal && is_crash_signal(*report.signal);
  std::set<std::string> init_caller_paths;
  std::set<std::string> dispatcher_paths;
  for (const TraceEvent& event : trace.events) {
    if (event.api_function == "cuInit" && init_caller_paths.insert(event.origin_path).second) {
      if (has_crashed) {
        add_failure(event, FailureStage::crash, event.origin_path);
      } else if (uses_private_module_loading(context.get_binary_cache(), event.origin_path)) {
        add_failure(event, FailureStage::module_loading, event.origin_path);
      }
    }
    // A library that selects its kernels is expected to fail to load some, but it may have none for this GPU.
    const std::string* library = is_device_code_error(event.status) ? find_kernel_selecting_library(event) : nullptr;
    if (library != nullptr && dispatcher_paths.insert(*library).second) {
      add_failure(event, FailureStage::module_loading, *library);
    }
  }

  constexpr int k_ld_so_exit_code = 127;
  if (report.status != 0 && (trace.events.empty() || report.status == k_ld_so_exit_code)) {
    failures.push_back(
        {.stage = FailureStage::dynamic_linking,
         .candidate_paths = {resolve_exec_path(context.get_file_system(), {report.program}, environment)},
         .process = {.environment = environment}});
  }
  return failures;
}

} // namespace

std::vector<Finding> find_untraced_programs(AnalysisContext& context, const Trace& trace, const std::string& command,
                                            const Environment& environment) {
  const FileSystem& files = context.get_file_system();
  BinaryCache& binaries = context.get_binary_cache();
  std::set<std::string_view> handled_names;
  for (const std::string& name : trace.traced_or_failed_programs) {
    handled_names.insert({name, get_file_name(name)});
  }
  std::vector<Finding> findings;
  if (!handled_names.contains(command)) {
    findings.push_back(
        make_untraced_program_finding(command, binaries.read(resolve_exec_path(files, {command}, environment))));
  }
  for (const ExecRecord& exec : trace.exec_records) {
    if (!handled_names.insert(exec.name).second) {
      continue;
    }
    const std::string path = resolve_exec_path(files, exec, environment);
    if (!path.empty() && is_potential_cuda_user(context, path, environment)) {
      findings.push_back(make_untraced_program_finding(exec.name, binaries.read(path)));
    }
  }
  return findings;
}

std::vector<Finding> find_untraced_intervals(const Trace& trace) {
  std::vector<Finding> findings;
  std::set<uint64_t> checked_pids;
  for (const TraceEvent& event : trace.events) {
    // Checks for the tracer's mapping, because an unrelated process may have reused the PID.
    if (event.api_function == "cuInit" && checked_pids.insert(event.pid).second && has_memory_file_mapping(event.pid)) {
      findings.push_back(
          make_not_traced_finding(format("the rest of {}", trace.find_process_state(event.pid)->program_path),
                                  format("process {} was still running when the command ended", event.pid)));
    }
  }
  if (trace.is_incomplete) {
    findings.push_back(make_not_traced_finding("part of the run",
                                               "the trace log was full or corrupt, or libcuda could not be hooked"));
  }
  return findings;
}

std::optional<Finding> predict_untraced_failure(AnalysisContext& context, const Trace& trace, const RunReport& report,
                                                const Environment& environment) {
  for (const FailureContext& failure : collect_possible_failures(context, trace, report, environment)) {
    if (auto prediction = predict_failure(context, failure)) {
      Finding& finding = prediction->finding;
      finding.evidence.emplace_back("this is predicted from the files, because the traced calls are inconclusive");
      // With `partial`, the program may never have launched the kernels that cannot run.
      finding.severity = prediction->verdict == Verdict::partial ? Severity::warning : Severity::error;
      return std::move(finding);
    }
  }
  return std::nullopt;
}

std::vector<std::string> list_tracer_limitations() {
  return {"errors that a statically linked runtime returns without calling the driver: an invalid device ordinal, "
          "cudaMemcpyKind or symbol, and in older runtimes an invalid launch configuration",
          "a kernel fault, if the program makes no CUDA call after it"};
}

} // namespace cuvet
