#pragma once

#include "analysis/explain/log_patterns.hpp"
#include "cuda/status.hpp"

#include <string_view>
#include <vector>

namespace cuvet {

/// The first occurrence in a log of a pattern, or of an error's name or number. One of the pointers may be null.
struct LogMatch {
  const LogPattern* pattern = nullptr;
  const ErrorCodeInfo* error_code = nullptr;
  /// The offset in the log at which the match begins.
  size_t offset = 0;
};

/// Sorted by offset, with at most one match for each line.
std::vector<LogMatch> scan_log(std::string_view log);
/// Searches at most 512 bytes before `offset`. A carriage return also ends a line, because progress bars print them.
size_t find_log_line_start(std::string_view log, size_t offset);
/// The first row of data/symptoms.csv that matches `text`, or null.
const LogPattern* find_first_log_pattern(std::string_view text);

/// True for both the current numbering and the one before CUDA 10.1.
inline bool is_runtime_error_code(const ErrorCodeInfo& error_code) {
  return error_code.family == "runtime" || error_code.family == k_legacy_runtime_family;
}
inline bool is_driver_error_code(const ErrorCodeInfo& error_code) { return error_code.family == "driver"; }

} // namespace cuvet
