#include "cuvet/flags.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"

#include <cstdio>

namespace cuvet {
namespace {

// Printed on failure: with empty output, `nvcc $(cuvet flags)` would build for its default architecture. Every tool
// that --for supports rejects this flag.
constexpr const char* k_failure_sentinel_flag = "--cuvet-flags-failed\n";

tl::expected<FlagsReport, std::string> compute_flags_report(const ParsedArguments& arguments) {
  try {
    return flags({.syntax = arguments.find_value("--for").value_or("nvcc"),
                  .cuda = arguments.find_value("--cuda").value_or(""),
                  .on = arguments.make_machine_request()});
  } catch (const Error& error) {
    // An invalid --env value must print k_failure_sentinel_flag too.
    return tl::make_unexpected(std::string(error.what()));
  }
}

int run_flags_command(const ParsedArguments& arguments) {
  const auto report = compute_flags_report(arguments);
  if (arguments.get_output_format() != OutputFormat::text) {
    return print_report(report, arguments);
  }
  if (!report) {
    return print_output(k_failure_sentinel_flag, print_error(report.error()));
  }
  std::fputs(render_report(*report, arguments, detect_terminal_options(StandardStream::error)).c_str(), stderr);
  return print_output(report->value.empty() ? k_failure_sentinel_flag : report->value + "\n", report->exit_status());
}

} // namespace

CommandSpec make_flags_command() {
  return {
      .name = "flags",
      .summary = "Which architecture flags do I need?",
      .examples = {"nvcc $(cuvet flags) solver.cu", "cuvet flags --for cmake --target T4 --target 'RTX 4090'"},
      .options = {{.name = "--for",
                   .value_name = "TOOL",
                   .help = "nvcc (the default), cmake, torch, msbuild or clang",
                   .choices = {"nvcc", "cmake", "torch", "msbuild", "clang"}},
                  {"--cuda", "VERSION", "The toolkit that will build; by default the one in use"},
                  make_root_option(),
                  make_target_option("A GPU and driver, or snapshots"),
                  make_job_env_option(),
                  make_env_option(),
                  make_format_option()},
      .run = run_flags_command,
      .usage_error_output = k_failure_sentinel_flag,
  };
}

} // namespace cuvet
