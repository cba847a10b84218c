#pragma once

// Classifies the status of a CUDA call. Every `status` is in the numbering of CUDA 10.1 and later.

#include "analysis/explain/log_patterns.hpp"
#include "analysis/live/trace.hpp"
#include "cuda/status.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The path of the innermost library on the stack that selects its kernels at run time, or null.
const std::string* find_kernel_selecting_library(const TraceEvent& event);
/// Why `status` is not a failure, from data/expected_statuses.csv. Empty if it is a failure.
std::string_view find_expected_status_reason(const TraceEvent& event, int status, bool has_exit_code_0);
/// The cause in data/call_causes.csv, or else those that `explain` gives for `status`, the most likely first.
std::vector<const ErrorCause*> find_call_failure_causes(std::string_view api_function, int status);

/// True if the driver could not load the device code.
bool is_device_code_error(int status);
/// True for a sticky error: a kernel faulted, and every later call returns `status`.
bool is_kernel_fault(int status);

/// The version to assume for a runtime whose version is unknown, so that it uses the current numbering.
Version get_max_runtime_version();
/// "error 209 (cudaErrorNoKernelImageForDevice)".
std::string format_cuda_error(ReportedStatus status);

} // namespace cuvet
