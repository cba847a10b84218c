#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

int run_probe_command(const ParsedArguments& arguments) {
  constexpr size_t k_max_timeout_seconds = 86'400;
  const size_t timeout_seconds = arguments.find_number("--timeout").value_or(k_driver_time_limit.count());
  if (timeout_seconds == 0 || timeout_seconds > k_max_timeout_seconds) {
    throw Error("--timeout {}: expected 1 to {} seconds", timeout_seconds, k_max_timeout_seconds);
  }
  const ProbeRequest request{.runtimes = arguments.get_values("--runtime"),
                             .variables = arguments.parse_assignments("--env"),
                             .time_limit = std::chrono::seconds(timeout_seconds)};
  return print_report(probe(request), arguments);
}

} // namespace

CommandSpec make_probe_command() {
  return {
      .name = "probe",
      .summary = "Load the driver and run a test kernel on each GPU",
      .examples = {"cuvet probe", "cuvet probe --runtime lib/libcudart.so.12 --timeout 10"},
      .options = {{.name = "--runtime",
                   .value_name = "FILE",
                   .help = "A libcudart to query for versions; repeatable",
                   .is_repeatable = true,
                   .accepts_path = true},
                  {"--timeout", "SECONDS",
                   format("The timeout for each probe; {} by default", k_driver_time_limit.count())},
                  make_env_option("Set a variable for the probes"),
                  make_format_option()},
      .run = run_probe_command,
  };
}

} // namespace cuvet
