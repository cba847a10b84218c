#pragma once

#include "analysis/live/trace.hpp"
#include "cuvet/probe.hpp"
#include "util/os/process.hpp"

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

enum class ProbeFailureKind : uint8_t { none, error_status, load_error, wrong_result, timeout, crash };

struct ProbeStepRecord {
  ProbeStep result;
  ProbeFailureKind failure_kind = ProbeFailureKind::none;
  /// The function that returned `result.cuda_error`.
  std::string api_function;
  /// The lines that the GPU or the driver printed.
  std::vector<std::string> output_lines;

  bool has_passed() const { return result.outcome == StepOutcome::passed; }
  void mark_failed(ProbeFailureKind kind, std::string detail);
};

/// The parsed output of one probe process. helpers/probe_protocol.hpp describes the format.
struct ProbeLog {
  /// Never empty.
  std::vector<ProbeStepRecord> steps;
  std::map<std::string, std::string, std::less<>> facts;

  /// Empty if the probe did not report `name`.
  std::string get_fact(std::string_view name) const;
  std::optional<uint64_t> find_number(std::string_view name) const;
  std::optional<Version> find_cuda_version(std::string_view name) const;
  /// The library that dlopen loaded.
  std::string get_library_path() const;
  uint64_t get_gpu_count() const;
  ObservedDriver get_observed_driver() const;
  /// Null if no step failed.
  const ProbeStepRecord* find_first_failure() const;
};

/// With a `runtime_version`, statuses are in that runtime's numbering. Without one, they are the driver's.
ProbeLog parse_probe_log(const ProcessOutput& output, std::chrono::milliseconds timeout,
                         std::optional<Version> runtime_version = std::nullopt);

/// `helper_binary` is the content of the executable. Throws Error if it cannot be started.
ProbeLog run_probe_helper(std::string_view helper_binary, std::vector<std::string> arguments,
                          const Environment& environment, std::chrono::milliseconds timeout,
                          std::optional<Version> runtime_version = std::nullopt);

} // namespace cuvet
