// Each row is a real driver's result for one module; tests/data/oracle/README.md describes the recording.

#include "cuda/arch.hpp"
#include "cuvet/check.hpp"
#include "test_files.hpp"
#include "util/csv_table.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

struct RecordedOutcome {
  std::string module;
  std::string nvcc_flags;
  std::string libcuda_version;
  std::string environment_assignment;
  int cuda_error = 0;
  std::string cuda_arch;
};

std::ostream& operator<<(std::ostream& out, const RecordedOutcome& row) {
  return out << row.module << ' ' << row.libcuda_version << ' ' << row.environment_assignment;
}

std::vector<RecordedOutcome> read_recorded_outcomes() {
  const std::string text = replace_all(read_test_file(get_repository_path("tests/data/oracle/outcomes.csv")), "\r", "");
  std::vector<RecordedOutcome> rows;
  for (CsvReader row(text); row.read_next_row();) {
    const auto get_cell = [&](std::string_view column) { return std::string(row.get_text(column)); };
    rows.push_back({get_cell("module"), get_cell("nvcc_flags"), get_cell("libcuda"), get_cell("env"),
                    row.get_number("cuda_error"), get_cell("cuda_arch")});
  }
  return rows;
}

// The kernel reports the virtual architecture that it was compiled from. For a cubin, only `flags` determine that.
std::string compute_cuda_arch_macro(const std::string& image, const std::string& flags) {
  std::string_view virtual_arch = get_text_after(image, "_");
  for (const std::string_view flag : split_nonempty(flags)) {
    if (flag.ends_with(",code=" + image)) {
      virtual_arch = get_text_after(flag.substr(0, flag.find(',')), "compute_");
    }
  }
  return std::to_string(Arch::parse(virtual_arch).value_or(Arch()).number * 10);
}

class Oracle : public testing::TestWithParam<RecordedOutcome> {};

TEST_P(Oracle, RecordedModuleMatchesDriverOutcome) {
  const RecordedOutcome& row = GetParam();
  CheckRequest request{.paths = {get_oracle_module_path(row.module)},
                       .on = {.targets = {"H200, driver " + row.libcuda_version}}};
  if (!row.environment_assignment.empty()) {
    request.on.variables[row.environment_assignment.substr(0, row.environment_assignment.find('='))] =
        get_text_after(row.environment_assignment, "=");
  }
  const Result result = check(request).value().results.at(0);

  EXPECT_EQ(result.cuda_error.value_or(0), row.cuda_error);
  EXPECT_EQ(result.verdict, row.cuda_error == 0 ? Verdict::runs : Verdict::fails);
  ASSERT_EQ(result.code.size(), row.cuda_error == 0 ? 1 : 0);
  if (row.cuda_error == 0) {
    EXPECT_EQ(compute_cuda_arch_macro(result.code[0].image, row.nvcc_flags), row.cuda_arch) << result.code[0].image;
  }
}

INSTANTIATE_TEST_SUITE_P(Rows, Oracle, testing::ValuesIn(read_recorded_outcomes()));

TEST(OracleTable, OutcomesFileHasExpectedRowCount) { EXPECT_EQ(read_recorded_outcomes().size(), 654); }

} // namespace
} // namespace cuvet
