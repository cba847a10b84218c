#include "cuda/cuda_version.hpp"
#include "cuvet/build.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace cuvet {
namespace {

TEST(CudaVersion, AcceptsEveryPrefix) {
  for (const char* text : {"12.4", " v12.4 ", "CUDA 12.4", "cuda12.4", "cuda-12.4", "cuda/12.4"}) {
    EXPECT_EQ(try_parse_cuda_version(text), Version(12, 4)) << text;
  }
}

TEST(CudaVersion, RejectsOtherNumbers) {
  for (const char* text : {"", "cuda", "0.9", "550", "sm_12", "12.x"}) {
    EXPECT_FALSE(try_parse_cuda_version(text).has_value()) << text;
  }
}

TEST(BuildReport, MarksInconclusiveFindingAsUndecided) {
  // The options file may add an architecture, so the default PTX, which is too new for the driver, may not be used.
  const auto report = build({.command = {"nvcc", "--options-file", "missing.rsp", "kernel.cu"},
                             .cuda = "12.4",
                             .on = {.targets = {"H100, driver 525"}}});
  ASSERT_TRUE(report.has_value()) << report.error();
  const auto finding = std::ranges::find(report->findings, "build-will-not-run", &Finding::rule);
  ASSERT_NE(finding, report->findings.end());
  EXPECT_EQ(finding->severity, Severity::note);
  EXPECT_TRUE(finding->undecided);
}

} // namespace
} // namespace cuvet
