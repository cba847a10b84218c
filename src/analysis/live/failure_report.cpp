#include "analysis/live/failure_report.hpp"

#include "analysis/live/call_site.hpp"
#include "analysis/live/call_status.hpp"
#include "facts/binary/module_content.hpp"
#include "helpers/log_format.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

namespace cuvet {
namespace {

constexpr size_t k_max_listed_failures = 32;
constexpr size_t k_max_explained_failures = 4;
constexpr size_t k_max_evidence_examples = 4;

/// The failures with the same program, API function, status and kernel, across call sites and processes.
struct FailureGroup {
  TracedFailure first_failure;
  uint64_t call_count = 0;
  std::set<uint64_t> pids;
  /// The group contains the first failure of at least one process.
  bool is_first_in_process = false;
};

const std::string& get_program_path(const Trace& trace, const TraceEvent& event) {
  return trace.find_process_state(event.pid, event.first_timestamp)->program_path;
}

std::vector<FailureGroup> group_failures(const Trace& trace, const std::vector<TracedFailure>& failures) {
  using GroupKey = std::tuple<std::string, std::string, std::optional<int>, std::string>;
  std::vector<FailureGroup> groups;
  std::map<GroupKey, size_t> group_indices;
  std::set<uint64_t> failed_pids;
  for (const TracedFailure& failure : failures) {
    const TraceEvent& event = *failure.event;
    GroupKey key(get_program_path(trace, event), event.api_function, failure.status, event.kernel_symbol);
    const auto [entry, is_new_group] = group_indices.emplace(std::move(key), groups.size());
    if (is_new_group) {
      groups.push_back({failure});
    }
    FailureGroup& group = groups[entry->second];
    group.call_count += event.occurrence_count;
    group.pids.insert(event.pid);
    if (failed_pids.insert(event.pid).second) {
      group.is_first_in_process = true;
    }
  }
  return groups;
}

// A runtime version whose status numbering the program saw. Empty for the driver's numbering.
std::optional<Version> get_status_numbering(const TracedFailure& failure, const CallSite& call_site) {
  if (!failure.event->is_runtime_call()) {
    return call_site.runtime_version;
  }
  const bool has_legacy_numbering = failure.event->status != failure.status;
  return has_legacy_numbering ? Version(9, 2) : get_max_runtime_version();
}

FailedCall make_failed_call(AnalysisContext& context, Symbolizer& symbolizer, const Trace& trace,
                            const FailureGroup& group) {
  const TracedFailure& failure = group.first_failure;
  const TraceEvent& event = *failure.event;
  const CallSite call_site = resolve_call_site(context.get_binary_cache(), symbolizer, event);
  FailedCall call{.driver_call = failure.is_before_driver_call || event.is_runtime_call() ? "" : event.api_function,
                  .kernel = demangle_symbol(call_site.kernel_symbol),
                  .caller = call_site.caller,
                  .program = get_program_path(trace, event),
                  .count = group.call_count,
                  .asynchronous = is_kernel_fault(failure.status.value_or(0))};
  call.call = call_site.api_function.empty() ? call.driver_call : call_site.api_function;
  if (failure.status) {
    const ReportedStatus status =
        to_reported_status(static_cast<CudaStatus>(*failure.status), get_status_numbering(failure, call_site));
    call.cuda_error = status.code;
    call.error_name = status.name;
  }
  if (call.asynchronous) {
    for (const std::string& kernel_symbol : event.recent_launches) {
      call.launches.push_back(demangle_symbol(kernel_symbol));
    }
  }
  return call;
}

std::string describe_failed_call(const FailedCall& call) {
  std::string text = call.call.empty() ? "CUDA initialization" : call.call;
  if (!call.kernel.empty()) {
    text += " for " + truncate_function_name(call.kernel);
  }
  text += call.asynchronous ? " reported a kernel fault" : " failed";
  if (call.cuda_error) {
    text += " with " + format_cuda_error({*call.cuda_error, call.error_name});
  }
  return text;
}

std::string describe_caller(const Caller& caller) {
  if (caller.function.empty()) {
    return "called from " + caller.path;
  }
  if (caller.line) {
    return format("called from {} at {}:{}", truncate_function_name(caller.function), caller.source, *caller.line);
  }
  return format("called from {} in {}", truncate_function_name(caller.function), caller.path);
}

// An entry is "[TIME][THREAD][CUDA][LEVEL] TEXT\n". The driver truncates a long entry, including its newline.
std::vector<std::string_view> split_driver_log(std::string_view driver_log) {
  constexpr std::string_view k_entry_marker = "][CUDA][";
  std::vector<std::string_view> entries;
  while (true) {
    driver_log = get_text_after(get_text_after(driver_log, k_entry_marker), "] ");
    if (driver_log.empty()) {
      return entries;
    }
    const std::string_view line = driver_log.substr(0, driver_log.find('\n'));
    entries.push_back(contains(line, k_entry_marker) ? line.substr(0, line.find('[')) : line);
  }
}

// The entries for each call end with "Returning STATUS ...". Keeps those of the last call, if its status matches.
std::vector<std::string> parse_driver_log_reasons(const TraceEvent& event) {
  std::vector<std::string> reasons;
  bool is_call_complete = false;
  for (const std::string_view entry : split_driver_log(event.driver_log)) {
    if (is_call_complete) {
      reasons.clear();
    }
    is_call_complete = entry.starts_with("Returning ");
    if (is_call_complete && !entry.starts_with(format("Returning {} ", event.status))) {
      reasons.clear();
    } else if (!is_call_complete && !entry.empty() && !entry.starts_with("Sticky")) {
      append_unique(reasons, format("driver log: {}", entry.substr(0, entry.find(", to get m"))));
    }
  }
  reasons.resize(std::min(reasons.size(), k_max_evidence_examples));
  return reasons;
}

std::vector<std::string> describe_preceding_launches(const FailedCall& call) {
  std::vector<std::string> kernels;
  for (const std::string& kernel : call.launches) {
    append_unique(kernels, kernel.empty() ? "an unknown kernel" : truncate_function_name(kernel));
  }
  std::vector<std::string> lines = {"the error is asynchronous: an earlier launch caused it, not this call"};
  for (size_t i = 0; i < std::min(kernels.size(), k_max_evidence_examples); ++i) {
    lines.push_back(format("{} {}", i == 0 ? "last launched:" : "  before that:", kernels[i]));
  }
  return lines;
}

std::vector<std::string> collect_call_evidence(const FailureGroup& group, const FailedCall& call) {
  const TraceEvent& event = *group.first_failure.event;
  std::vector<std::string> lines;
  if (!call.caller.path.empty()) {
    lines.push_back(describe_caller(call.caller));
  }
  if (call.count > 1) {
    lines.push_back(
        format("{} times{}", call.count, group.pids.size() > 1 ? format(", in {} processes", group.pids.size()) : ""));
  }
  const std::vector<uint64_t>& dimensions = event.launch_dimensions;
  if (call.asynchronous) {
    append_all(lines, describe_preceding_launches(call));
  } else if (dimensions.size() == trace_log::k_launch_dimension_count && !is_device_code_error(event.status)) {
    lines.push_back(format("grid {}x{}x{}, block {}x{}x{}, {} bytes of dynamic shared memory", dimensions[0],
                           dimensions[1], dimensions[2], dimensions[3], dimensions[4], dimensions[5], dimensions[6]));
  } else if (event.allocation_size) {
    lines.push_back(format("{} bytes requested", *event.allocation_size));
  }
  return lines;
}

FailureStage classify_failure_stage(const TracedFailure& failure) {
  if (is_device_code_error(failure.status.value_or(0))) {
    return FailureStage::module_loading;
  }
  // The tracer records the GPU only after cuInit has succeeded.
  if (failure.is_before_driver_call || !failure.event->driver.gpu) {
    return FailureStage::initialization;
  }
  return FailureStage::execution;
}

Finding make_failure_group_finding(AnalysisContext& context, const Trace& trace, const FailureGroup& group,
                                   const FailedCall& call) {
  const TraceEvent& event = *group.first_failure.event;
  FailureContext failure = make_failure_context(trace, event, classify_failure_stage(group.first_failure));
  failure.status = group.first_failure.status;
  std::string message = format("{}: {}", get_file_name(call.program), describe_failed_call(call));
  Finding finding = event.is_forked_after_init
                        ? make_failure_finding(*find_error_cause(RuleId::forked), std::move(message))
                        : explain_failure(context, failure, std::move(message));
  finding.cuda_error = call.cuda_error;
  // A finding that has a path comes from a rule, which is more specific than the driver's log and the call site.
  if (finding.path.empty()) {
    if (failure.stage != FailureStage::initialization) {
      append_all(finding.evidence, parse_driver_log_reasons(event));
    }
    finding.path = call.caller.line ? call.caller.source : call.caller.path;
    finding.line = call.caller.line;
  }
  if (!finding.evidence.empty()) {
    finding.evidence[0].insert(0, "cause: ");
  }
  const std::vector<std::string> call_evidence = collect_call_evidence(group, call);
  finding.evidence.insert(finding.evidence.begin(), call_evidence.begin(), call_evidence.end());
  return finding;
}

// `calls[i]` describes `groups[i]`, but `calls` may be shorter.
void append_subsequent_failures(Finding& finding, const FailureGroup& first_group,
                                const std::vector<FailureGroup>& groups, const std::vector<FailedCall>& calls) {
  size_t listed_count = 0;
  uint64_t omitted_call_count = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].is_first_in_process || !first_group.pids.contains(groups[i].first_failure.event->pid)) {
      continue;
    }
    // After a kernel fault or a failed initialization, every call returns the same status.
    const bool has_same_status = groups[i].first_failure.status == first_group.first_failure.status;
    if (has_same_status || i >= calls.size() || listed_count == k_max_evidence_examples) {
      omitted_call_count += groups[i].call_count;
      continue;
    }
    ++listed_count;
    finding.evidence.push_back(format("then {}{}", describe_failed_call(calls[i]),
                                      calls[i].count > 1 ? format(", {} times", calls[i].count) : ""));
  }
  if (omitted_call_count != 0) {
    finding.evidence.push_back(format("then {} failed", format_count(omitted_call_count, "more call")));
  }
}

std::vector<std::string> collect_candidate_paths(const TraceEvent& event, const ProcessState& process) {
  if (!event.image_bytes.empty()) {
    return {};
  }
  std::vector<std::string> paths = {event.host_stub_location ? event.host_stub_location->path : event.image_path};
  if (event.image_path.empty()) {
    for (const StackFrame& frame : event.stack) {
      append_unique(paths, frame.path);
    }
    append_unique(paths, event.origin_path);
    append_unique(paths, process.program_path);
    // The program's files come before libcudart, because a fix may be to rebuild them.
    std::ranges::stable_partition(paths, std::not_fn(is_libcudart_path));
  }
  std::erase(paths, "");
  return paths;
}

} // namespace

FailureContext make_failure_context(const Trace& trace, const TraceEvent& event, FailureStage stage) {
  // A search for libcuda is logged before the library is loaded, so it takes the final state of the process.
  const uint64_t timestamp = event.kind == TraceEventKind::libcuda_search ? UINT64_MAX : event.first_timestamp;
  const ProcessState& process = *trace.find_process_state(event.pid, timestamp);
  return {.stage = stage,
          .api_function = event.api_function,
          .candidate_paths = collect_candidate_paths(event, process),
          .image_bytes = event.image_bytes,
          .process = {process.loaded_libraries, process.environment, event.driver}};
}

void report_traced_failures(AnalysisContext& context, const Trace& trace, const std::vector<TracedFailure>& failures,
                            RunReport& report) {
  const std::vector<FailureGroup> groups = group_failures(trace, failures);
  Symbolizer symbolizer(context.get_file_system());
  for (size_t i = 0; i < std::min(groups.size(), k_max_listed_failures); ++i) {
    report.failures.push_back(make_failed_call(context, symbolizer, trace, groups[i]));
  }
  for (size_t i = 0; i < report.failures.size() && report.findings.size() < k_max_explained_failures; ++i) {
    if (groups[i].is_first_in_process) {
      Finding finding = make_failure_group_finding(context, trace, groups[i], report.failures[i]);
      append_subsequent_failures(finding, groups[i], groups, report.failures);
      report.findings.push_back(std::move(finding));
    }
  }
}

} // namespace cuvet
