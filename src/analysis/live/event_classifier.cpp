#include "analysis/live/event_classifier.hpp"

#include "analysis/live/call_status.hpp"
#include "cuda/driver.hpp"
#include "cuda/library.hpp"
#include "util/algorithms.hpp"

#include <algorithm>
#include <map>

namespace cuvet {
namespace {

constexpr int k_out_of_memory_status = 2;
constexpr int k_not_initialized_status = 3;
constexpr int k_insufficient_driver_status = static_cast<int>(CudaStatus::insufficient_driver);

/// The events of one process.
using ProcessEvents = std::vector<const TraceEvent*>;

bool has_matching_event(const ProcessEvents& events, auto predicate) {
  return std::ranges::any_of(events, [&](const TraceEvent* event) { return predicate(*event); });
}

// These libraries try to dlopen libcuda when they are loaded, and tolerate its absence.
bool is_optional_libcuda_user(const std::string& path) {
  if (const LibraryInfo* library = find_library(path)) {
    return library->role != LibraryRole::runtime;
  }
  return path.starts_with("/usr/lib") || path.starts_with("/lib");
}

std::optional<TracedFailure> detect_libcuda_search_failure(BinaryCache& binaries, const Trace& trace,
                                                           const ProcessEvents& events, const TraceEvent& search) {
  const bool has_driver_call = has_matching_event(
      events, [](const TraceEvent& event) { return event.kind == TraceEventKind::call && !event.is_runtime_call(); });
  if (has_driver_call || is_optional_libcuda_user(search.origin_path)) {
    return std::nullopt;
  }
  // Even if libcuda was found, a runtime that never calls it has failed to resolve a required function.
  const Binary& requester = binaries.read(search.origin_path);
  if (requester.contains_runtime && std::ranges::none_of(requester.linkage.needed, is_libcuda)) {
    return TracedFailure{.event = &search, .status = k_insufficient_driver_status, .is_before_driver_call = true};
  }
  if (std::ranges::any_of(trace.find_process_state(search.pid)->loaded_libraries, is_libcuda)) {
    return std::nullopt;
  }
  return TracedFailure{.event = &search, .is_before_driver_call = true};
}

// A runtime that finds the driver too old calls cuDriverGetVersion, but not cuInit.
std::optional<TracedFailure> detect_insufficient_driver(BinaryCache& binaries, const ProcessEvents& events,
                                                        const TraceEvent& version_query) {
  const auto is_init_by_same_file = [&](const TraceEvent& event) {
    return event.api_function == "cuInit" && event.origin_path == version_query.origin_path;
  };
  const std::optional<Version>& driver_cuda = version_query.driver.cuda_version;
  if (!driver_cuda || has_matching_event(events, is_init_by_same_file)) {
    return std::nullopt;
  }
  const auto runtime_version = binaries.read(version_query.origin_path).runtime_version;
  if (!runtime_version || Driver::make_for_cuda(*driver_cuda).supports_runtime(*runtime_version) != Tristate::no) {
    return std::nullopt;
  }
  return TracedFailure{.event = &version_query, .status = k_insufficient_driver_status, .is_before_driver_call = true};
}

// Converts the status of a runtime before CUDA 10.1 to the current numbering.
int normalize_event_status(BinaryCache& binaries, const Trace& trace, const TraceEvent& event) {
  if (!event.is_runtime_call()) {
    return event.status;
  }
  const std::string* runtime_path = find_last(trace.find_process_state(event.pid)->loaded_libraries, is_libcudart_path);
  const auto runtime_version = runtime_path != nullptr ? binaries.read(*runtime_path).runtime_version : std::nullopt;
  return runtime_version ? to_current_error_code(event.status, *runtime_version) : event.status;
}

bool has_later_event(const ProcessEvents& events, const TraceEvent& failed_call, TraceEventKind kind) {
  return has_matching_event(events, [&](const TraceEvent& event) {
    return event.kind == kind && event.last_timestamp > failed_call.last_timestamp;
  });
}

// Empty unless the program fell back to a smaller allocation or another image.
std::string_view find_recovery_reason(const ProcessEvents& events, const TracedFailure& failure) {
  const TraceEvent& event = *failure.event;
  if (failure.status == k_out_of_memory_status) {
    return has_later_event(events, event, TraceEventKind::smaller_allocation) ? "a smaller allocation then succeeded"
                                                                              : "";
  }
  if (event.api_function.starts_with("cuModuleLoad") && has_later_event(events, event, TraceEventKind::module_loaded)) {
    return "another module then loaded";
  }
  return {};
}

void record_expected_status(ClassifiedEvents& classified, const TracedFailure& failure, std::string_view reason) {
  const TraceEvent& event = *failure.event;
  const int status = failure.status.value_or(0);
  ExpectedStatus* existing = find_first(classified.expected_statuses, [&](const ExpectedStatus& expected) {
    return expected.call == event.api_function && expected.cuda_error == status && expected.reason == reason;
  });
  if (existing != nullptr) {
    existing->count += event.occurrence_count;
  } else {
    classified.expected_statuses.push_back({event.api_function, status, event.occurrence_count, std::string(reason)});
  }
}

std::string_view find_benign_status_reason(const ProcessEvents& events, const TraceEvent& event, int status,
                                           bool has_exit_code_0) {
  if (status == k_out_of_memory_status && has_later_event(events, event, TraceEventKind::allocation_retried)) {
    return "the allocation succeeded on retry";
  }
  if (status == k_not_initialized_status && event.is_forked_after_init) {
    return {};
  }
  return find_expected_status_reason(event, status, has_exit_code_0);
}

void classify_process_events(BinaryCache& binaries, const Trace& trace, const ProcessEvents& events,
                             bool has_exit_code_0, ClassifiedEvents& classified) {
  std::vector<TracedFailure> failures;
  for (const TraceEvent* event : events) {
    std::optional<TracedFailure> failure;
    if (event->kind == TraceEventKind::libcuda_search) {
      failure = detect_libcuda_search_failure(binaries, trace, events, *event);
    } else if (event->status != 0) {
      failure = {event, normalize_event_status(binaries, trace, *event)};
      const std::string_view reason = find_benign_status_reason(events, *event, *failure->status, has_exit_code_0);
      if (!reason.empty()) {
        record_expected_status(classified, *failure, reason);
        continue;
      }
    } else if (event->api_function == "cuDriverGetVersion") {
      failure = detect_insufficient_driver(binaries, events, *event);
    }
    if (failure) {
      failures.push_back(*failure);
    }
  }
  // Only trailing failures count as recovered: an ignored failure would have caused further ones.
  while (has_exit_code_0 && !failures.empty()) {
    const std::string_view reason = find_recovery_reason(events, failures.back());
    if (reason.empty()) {
      break;
    }
    record_expected_status(classified, failures.back(), reason);
    failures.pop_back();
  }
  append_all(classified.failures, std::move(failures));
}

} // namespace

ClassifiedEvents classify_events(BinaryCache& binaries, const Trace& trace, bool has_exit_code_0) {
  std::map<uint64_t, ProcessEvents> events_by_pid;
  for (const TraceEvent& event : trace.events) {
    events_by_pid[event.pid].push_back(&event);
  }
  ClassifiedEvents classified;
  for (const auto& [pid, events] : events_by_pid) {
    classify_process_events(binaries, trace, events, has_exit_code_0, classified);
  }
  std::ranges::sort(classified.failures, {},
                    [](const TracedFailure& failure) { return failure.event->first_timestamp; });
  return classified;
}

} // namespace cuvet
