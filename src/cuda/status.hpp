#pragma once

#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

/// The failures that cuvet predicts, in the current numbering (CUDA 10.1 and later).
enum class CudaStatus : uint16_t {
  stub_library = 34,
  insufficient_driver = 35,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  no_image_for_device = 209,
  invalid_ptx = 218,
  jit_compiler_not_found = 221,
  unsupported_ptx_version = 222,
  jit_disabled = 223,
  invalid_source = 300,
  symbol_not_found = 500,
  system_not_ready = 802,
  driver_mismatch = 803,
  compat_not_supported = 804,
  unknown = 999,
};

constexpr std::string_view k_legacy_runtime_family = "runtime before 10.1";

/// A row of data/error_codes.csv.
struct ErrorCodeInfo {
  std::string_view family;
  int code = 0;
  std::string_view name;
  /// Set only in the first row of a status.
  std::string_view description;
};

const std::vector<ErrorCodeInfo>& get_known_error_codes();
/// Null for a code that is not in the table.
const ErrorCodeInfo* find_error_code(std::string_view family, int code);
/// The current code of the runtime or driver status named `name`.
std::optional<int> to_current_error_code(std::string_view name);
/// Converts a `code` returned by `runtime` to the current numbering.
int to_current_error_code(int code, Version runtime);
/// `code` is in the current numbering. Empty if it is not in the table.
std::string_view get_error_code_description(int code);

/// A status as a specific program receives it.
struct ReportedStatus {
  int code = 0;
  std::string_view name;
};

/// Old runtimes use different codes, and some have no code for the stub library. Without `runtime`, returns the
/// driver's status. The name is empty for a status that is newer than the table.
ReportedStatus to_reported_status(CudaStatus status, std::optional<Version> runtime);

} // namespace cuvet
