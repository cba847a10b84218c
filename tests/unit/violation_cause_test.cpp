#include "analysis/check/rules/registry.hpp"
#include "facts/loader/library_search.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

TEST(DriverFileRule, SetsCauseWhenLibcudaLinkNameIsCorrupt) {
  const RecordedFile file{.candidate = {.path = "/usr/lib/libcuda.so"}, .binary = {.parse_error = "file is empty"}};
  const RecordedSystem recorded_system{.platform = {.bitness = 64},
                                       .libraries = {{.name = "libcuda.so", .files = {file}}}};
  const Process process;
  const TargetConfig target_config;
  const Scenario scenario{.process = process,
                          .host = target_config.host,
                          .environment = target_config.environment,
                          .gpu_selection = target_config.gpu_selection,
                          .recorded_system = &recorded_system};

  const RuleViolations violations = make_driver_file_rule().find_violations(scenario);

  ASSERT_EQ(violations.size(), 1);
  EXPECT_EQ(violations[0].cause, "file is empty");
  EXPECT_TRUE(violations[0].message.ends_with(": file is empty")) << violations[0].message;
}

} // namespace
} // namespace cuvet
