#pragma once

#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct RunRequest {
  /// A program, which is looked for on the PATH, and its arguments. It gets this process's streams.
  std::vector<std::string> command;
  /// Set for it, on top of this process's own.
  std::map<std::string, std::string> variables;
  /// While it runs, pass on the signals that this process is sent, as a wrapper does. One run at a time may.
  bool forward_signals = false;
};

/// The code that called CUDA. What is not known is empty.
struct Caller {
  /// The program or library.
  std::string path;
  std::string function;
  /// From debug information.
  std::string source;
  std::optional<int> line;
};

/// A call that failed, with its repeats.
struct FailedCall {
  /// What the program called, as far as symbols tell; else the same as `driver_call`.
  std::string call;
  /// Empty when it failed before reaching the driver.
  std::string driver_call;
  /// In the numbering of the program's own runtime. Nothing when there was no libcuda to give one.
  std::optional<int> cuda_error;
  std::string error_name;
  std::string kernel;
  Caller caller;
  std::string program;
  uint64_t count = 0;
  /// It reports a fault in a kernel that was launched earlier.
  bool asynchronous = false;
  /// For such a fault, the launches that came before it, newest first.
  std::vector<std::string> launches;
};

/// A non-zero status that is not a failure.
struct ExpectedStatus {
  std::string call;
  int cuda_error = 0;
  uint64_t count = 0;
  std::string reason;
};

struct RunReport {
  std::string program;
  /// As a shell gives it: 128 and more after a signal, and 126 or 127 when it could not be started.
  int status = 0;
  std::optional<int> signal;
  /// `fails` after a real failure, else `unknown` if something was not traced, else `no_cuda` or `runs`.
  Verdict verdict = Verdict::no_cuda;
  /// The first ones, in order.
  std::vector<FailedCall> failures;
  std::vector<ExpectedStatus> expected;
  /// The kinds of failure that the tracer cannot detect.
  std::vector<std::string> blind_spots;
  /// The first failure of each process, with its cause.
  std::vector<Finding> findings;

  /// The program's own, unless that is 0: then 1 after a failure, and 2 when it could not be traced.
  int exit_status() const;
};

/// Runs a program, and finds the CUDA calls that failed in it and in the processes that it started.
tl::expected<RunReport, std::string> run(const RunRequest& request);

} // namespace cuvet
