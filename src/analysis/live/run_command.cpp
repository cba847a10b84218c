#include "analysis/live/run_command.hpp"

#include "analysis/check/targets.hpp"
#include "analysis/live/embedded_helpers.hpp"
#include "analysis/live/failure_report.hpp"
#include "analysis/live/untraced_processes.hpp"
#include "diagnostics/rule_id.hpp"
#include "helpers/log_format.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/os/child_process.hpp"
#include "util/os/memory_file.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace cuvet {
namespace {

Environment add_tracer_variables(Environment environment, const std::string& tracer_path) {
  const auto prepend_entry = [&](const std::string& name, const std::string& entry) {
    std::string& value = environment[name];
    value = value.empty() ? entry : entry + ":" + value;
  };
  prepend_entry("LD_AUDIT", tracer_path);
  // With LD_AUDIT, ld.so sizes static TLS before it has loaded the libraries. The default is too small for jemalloc.
  prepend_entry("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=6144");
  return environment;
}

Verdict compute_run_verdict(const Trace& trace, const std::vector<Finding>& findings) {
  if (exit_status_of(findings) == 1) {
    return Verdict::fails;
  }
  if (!findings.empty()) {
    return Verdict::unknown;
  }
  const bool has_cuda_call =
      std::ranges::any_of(trace.events, [](const TraceEvent& event) { return event.kind == TraceEventKind::call; });
  return has_cuda_call ? Verdict::runs : Verdict::no_cuda;
}

} // namespace

RunReport run_traced_command(const RunRequest& request) {
  if (request.command.empty()) {
    throw Error("nothing to run: give a command, as in 'cuvet run -- ./solver'");
  }
  const Environment environment = make_request_environment({.variables = request.variables});
  const MemoryFile tracer(get_tracer_binary(), trace_log::k_log_offset + trace_log::k_log_size);
  const ChildProcessResult child =
      run_child_process(request.command, add_tracer_variables(environment, tracer.get_path()), request.forward_signals);
  RunReport report{.program = request.command[0],
                   .status = child.exit_status.code,
                   .signal = child.exit_status.signal != 0 ? std::optional(child.exit_status.signal) : std::nullopt,
                   .verdict = Verdict::unknown};
  if (!child.spawn_error.empty()) {
    report.findings = {{.rule = to_string(RuleId::unreadable_input),
                        .message = format("cannot run {}: {}", report.program, child.spawn_error),
                        .path = report.program}};
    return report;
  }

  AnalysisContext context(std::nullopt);
  const MappedFile tracer_file = context.get_file_system().map(tracer.get_path(), AccessPattern::sequential);
  Trace trace;
  std::vector<Finding> not_traced_findings;
  // Retries, because a background process that has just started may not have loaded the tracer yet, and a worker
  // process may be about to exit.
  constexpr std::array k_retry_delays_ms = {0, 5, 50, 250};
  for (const int delay_ms : k_retry_delays_ms) {
    std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
    trace = parse_trace(tracer_file.bytes.slice_from(trace_log::k_log_offset));
    not_traced_findings = find_untraced_programs(context, trace, report.program, environment);
    append_all(not_traced_findings, find_untraced_intervals(trace));
    if (not_traced_findings.empty()) {
      break;
    }
  }
  ClassifiedEvents classified = classify_events(context.get_binary_cache(), trace, report.status == 0);
  report.expected = std::move(classified.expected_statuses);
  report.blind_spots = list_tracer_limitations();
  report_traced_failures(context, trace, classified.failures, report);
  if (report.findings.empty()) {
    if (auto finding = predict_untraced_failure(context, trace, report, environment)) {
      report.findings.push_back(std::move(*finding));
    }
  }
  append_all(report.findings, std::move(not_traced_findings));
  report.verdict = compute_run_verdict(trace, report.findings);
  return report;
}

} // namespace cuvet
