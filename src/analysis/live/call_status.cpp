#include "analysis/live/call_status.hpp"

#include "analysis/explain/log_scanner.hpp"
#include "cuda/library.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>

namespace cuvet {
namespace {

// In the `within` column of data/expected_statuses.csv, matches any library with LibraryRole::kernel_dispatcher.
constexpr std::string_view k_kernel_dispatcher_keyword = "chooses-kernels";

// `pattern` may contain one "*".
bool matches_call_pattern(std::string_view api_function, std::string_view pattern) {
  const size_t wildcard_index = pattern.find('*');
  if (wildcard_index == std::string_view::npos) {
    return api_function == pattern;
  }
  return api_function.starts_with(pattern.substr(0, wildcard_index)) &&
         api_function.ends_with(pattern.substr(wildcard_index + 1));
}

bool matches_status_row(const CsvReader& row, std::string_view api_function, int status) {
  return contains_value(split_nonempty(row.get_text("statuses")), std::to_string(status)) &&
         std::ranges::any_of(split_nonempty(row.get_text("calls")),
                             [&](std::string_view pattern) { return matches_call_pattern(api_function, pattern); });
}

// An empty `file_name_prefixes` matches every caller.
bool is_called_from_any(const TraceEvent& event, const std::vector<std::string_view>& file_name_prefixes) {
  if (file_name_prefixes.empty()) {
    return true;
  }
  if (contains_value(file_name_prefixes, k_kernel_dispatcher_keyword) &&
      find_kernel_selecting_library(event) != nullptr) {
    return true;
  }
  return std::ranges::any_of(event.stack, [&](const StackFrame& frame) {
    return std::ranges::any_of(file_name_prefixes,
                               [&](std::string_view prefix) { return get_file_name(frame.path).starts_with(prefix); });
  });
}

} // namespace

const std::string* find_kernel_selecting_library(const TraceEvent& event) {
  for (const StackFrame& frame : event.stack) {
    const LibraryInfo* library = find_library(frame.path);
    if (library != nullptr && library->role == LibraryRole::kernel_dispatcher) {
      return &frame.path;
    }
  }
  return nullptr;
}

std::string_view find_expected_status_reason(const TraceEvent& event, int status, bool has_exit_code_0) {
  for (CsvReader row(get_embedded_csv("expected_statuses")); row.read_next_row();) {
    if (matches_status_row(row, event.api_function, status) &&
        is_called_from_any(event, split_nonempty(row.get_text("within"))) &&
        (has_exit_code_0 || !row.get_bool("only_if_exits_0"))) {
      return row.get_text("reason");
    }
  }
  return {};
}

std::vector<const ErrorCause*> find_call_failure_causes(std::string_view api_function, int status) {
  for (CsvReader row(get_embedded_csv("call_causes")); row.read_next_row();) {
    if (matches_status_row(row, api_function, status)) {
      return {find_error_cause(read_rule_ids(row, "cause").at(0))};
    }
  }
  std::vector<const ErrorCause*> causes;
  const std::string_view status_name = to_reported_status(static_cast<CudaStatus>(status), std::nullopt).name;
  if (const LogPattern* pattern = find_first_log_pattern(status_name)) {
    for (const RuleId id : pattern->cause_ids) {
      causes.push_back(find_error_cause(id));
    }
  }
  return causes;
}

// data/error_codes.csv gives the name of each number.
bool is_device_code_error(int status) {
  constexpr std::array k_statuses = {13, 98, 200, 209, 218, 221, 222, 223, 300, 500};
  return contains_value(k_statuses, status);
}

bool is_kernel_fault(int status) {
  constexpr std::array k_statuses = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721};
  return contains_value(k_statuses, status);
}

Version get_max_runtime_version() { return Version(UINT16_MAX); }

std::string format_cuda_error(ReportedStatus status) {
  return status.name.empty() ? format("error {}", status.code) : format("error {} ({})", status.code, status.name);
}

} // namespace cuvet
