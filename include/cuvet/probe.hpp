#pragma once

#include "cuvet/check.hpp"
#include "cuvet/doctor.hpp"

#include <chrono>

namespace cuvet {

/// For each child process. A machine with many GPUs can take half of this to initialize its driver.
constexpr std::chrono::seconds k_driver_time_limit{30};

struct ProbeRequest {
  /// Paths of libcudart to ask for versions. With none, the first that is found for each bitness (32 and 64).
  std::vector<std::string> runtimes;
  /// Set for the probes, on top of this process's own.
  std::map<std::string, std::string> variables;
  std::chrono::milliseconds time_limit = k_driver_time_limit;
};

enum class StepOutcome : uint8_t { passed, failed, skipped };

std::string_view name_of(StepOutcome outcome);

struct ProbeStep {
  std::string name;
  StepOutcome outcome = StepOutcome::passed;
  /// Why it failed or was skipped.
  std::string detail;
  std::optional<int> cuda_error;
};

/// The driver, a GPU, the links among the GPUs, or a runtime.
struct Probed {
  /// "driver", "gpu", "peers" or "runtime".
  std::string kind;
  std::string target;
  /// Versions, or a GPU's properties.
  std::vector<Fact> facts;
  /// Steps that depend on a failed one are omitted.
  std::vector<ProbeStep> steps;

  /// Null when none failed.
  const ProbeStep* first_failure() const;
};

struct ProbeReport {
  std::vector<Probed> results;
  std::vector<Finding> findings;

  int exit_status() const { return exit_status_of(findings); }
};

/// Exercises the driver and each GPU, in child processes.
tl::expected<ProbeReport, std::string> probe(const ProbeRequest& request = {});

/// As `check` of this machine, and then has its driver load the device code. Where the two differ, a finding says so.
tl::expected<Report, std::string> check_live(const CheckRequest& request,
                                             std::chrono::milliseconds time_limit = 10 * k_driver_time_limit);

} // namespace cuvet
