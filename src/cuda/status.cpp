#include "cuda/status.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"

namespace cuvet {
namespace {

int get_stub_error_code(Version runtime) {
  int code = 0;
  for (CsvReader row(get_embedded_csv("stub_errors"));
       row.read_next_row() && row.get_version("from_runtime") <= runtime;) {
    code = row.get_number("error");
  }
  return code;
}

bool uses_legacy_error_codes(Version runtime) { return runtime < Version(10, 1); }

const ErrorCodeInfo* find_legacy_error_code(std::string_view name) {
  return find_first(get_known_error_codes(), [&](const ErrorCodeInfo& row) {
    return row.family == k_legacy_runtime_family && row.name == name;
  });
}

} // namespace

const std::vector<ErrorCodeInfo>& get_known_error_codes() {
  static const auto k_codes = read_csv_table("error_codes", [](const CsvReader& row) {
    return ErrorCodeInfo{row.get_text("family"), row.get_number("code"), row.get_text("name"), row.get_text("meaning")};
  });
  return k_codes;
}

const ErrorCodeInfo* find_error_code(std::string_view family, int code) {
  return find_first(get_known_error_codes(),
                    [&](const ErrorCodeInfo& row) { return row.family == family && row.code == code; });
}

std::optional<int> to_current_error_code(std::string_view name) {
  const ErrorCodeInfo* info = find_first(get_known_error_codes(), [&](const ErrorCodeInfo& row) {
    return row.name == name && (row.family == "runtime" || row.family == "driver");
  });
  return info != nullptr ? std::optional(info->code) : std::nullopt;
}

int to_current_error_code(int code, Version runtime) {
  const ErrorCodeInfo* legacy_info =
      uses_legacy_error_codes(runtime) ? find_error_code(k_legacy_runtime_family, code) : nullptr;
  return legacy_info != nullptr ? to_current_error_code(legacy_info->name).value_or(code) : code;
}

std::string_view get_error_code_description(int code) {
  const ErrorCodeInfo* info = find_first(
      get_known_error_codes(), [&](const ErrorCodeInfo& row) { return row.code == code && !row.description.empty(); });
  return info != nullptr ? info->description : "";
}

ReportedStatus to_reported_status(CudaStatus status, std::optional<Version> runtime) {
  const int code =
      runtime && status == CudaStatus::stub_library ? get_stub_error_code(*runtime) : static_cast<int>(status);
  const ErrorCodeInfo* row = find_error_code(runtime ? "runtime" : "driver", code);
  if (row == nullptr) {
    row = find_error_code(runtime ? "driver" : "runtime", code);
  }
  if (row == nullptr) {
    return {code};
  }
  if (runtime && uses_legacy_error_codes(*runtime)) {
    row = find_legacy_error_code(row->name);
    if (row == nullptr) {
      row = find_legacy_error_code("cudaErrorUnknown");
    }
  }
  return {row->code, row->name};
}

} // namespace cuvet
