#include "util/os/process.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace cuvet {
namespace {

using namespace std::chrono_literals;

TEST(TryCaptureStdout, FailureOrTimeoutReturnsNullopt) {
  EXPECT_EQ(try_capture_stdout({"/bin/sh", "-c", "echo half; exit 1"}, 10s), std::nullopt);
  EXPECT_EQ(try_capture_stdout({"/bin/sh", "-c", "exec /bin/sleep 600"}, 50ms), std::nullopt);
  EXPECT_EQ(try_capture_stdout({"/no/such/program"}, 10s), std::nullopt);
}

TEST(CaptureProcessOutput, IgnoredSigchldPreservesExitStatus) {
  const auto previous_handler = std::signal(SIGCHLD, SIG_IGN);
  const ProcessOutput output = capture_process_output({"/bin/sh", "-c", "exit 3"}, {}, 10s);
  EXPECT_EQ(output.exit_status.value_or(ExitStatus()).code, 3);
  EXPECT_EQ(try_capture_stdout({"/bin/sh", "-c", "printf ok"}, 10s), "ok");
  EXPECT_EQ(std::signal(SIGCHLD, previous_handler), SIG_IGN);
}

} // namespace
} // namespace cuvet
