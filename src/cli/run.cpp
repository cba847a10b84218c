#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/os/atomic_write.hpp"
#include "util/os/child_process.hpp"
#include "util/strings.hpp"

#include <cstdio>

namespace cuvet {
namespace {

// MPI ranks all get the same arguments, so "%h" and "%p" give each its own file.
std::string expand_report_path(const std::string& pattern) {
  const auto file_system = make_real_file_system();
  const std::string process_id = file_system->read_symlink("/proc/self").value_or("");
  const std::string hostname(trim_whitespace(file_system->read_or_empty("/proc/sys/kernel/hostname")));
  return replace_all(replace_all(pattern, "%p", process_id), "%h", hostname);
}

// Writes to standard error if there is no `path`. Returns 0, or 2 if the write failed.
int write_run_report(const std::string& text, const std::optional<std::string>& path) {
  if (!path) {
    return std::fwrite(text.data(), 1, text.size(), stderr) == text.size() ? 0 : 2;
  }
  try {
    replace_file(*path, text);
    return 0;
  } catch (const std::exception& error) {
    return print_error(format("cannot write {}: {}", *path, error.what()));
  }
}

int run_traced_command(const ParsedArguments& arguments) {
  // "--" may be omitted only if there are no options: "cuvet run nvcc a.cu -o a" would write the report to a.
  const bool is_command_unambiguous =
      arguments.separator_index ? *arguments.separator_index == 0 : arguments.options.empty();
  if (!arguments.operands.empty() && !is_command_unambiguous) {
    throw Error("put -- between cuvet's options and the command, as in 'cuvet run -o report.txt -- ./solver -n 4'");
  }
  const auto pattern = arguments.find_value("--output");
  const auto path = pattern ? std::optional(expand_report_path(*pattern)) : std::nullopt;
  // An unwritable path is reported now, not after a long job has finished.
  if (const int write_status = write_run_report("", path); write_status != 0) {
    return write_status;
  }

  const auto report =
      run({.command = arguments.operands, .variables = arguments.parse_assignments("--env"), .forward_signals = true});
  if (!report) {
    return print_error(report.error());
  }
  const TerminalOptions terminal = path ? TerminalOptions() : detect_terminal_options(StandardStream::error);
  const int write_status = write_run_report(render_report(*report, arguments, terminal), path);
  if (report->signal) {
    reraise_signal(*report->signal);
  }
  return report->exit_status() != 0 ? report->exit_status() : write_status;
}

} // namespace

CommandSpec make_run_command() {
  return {
      .name = "run",
      .operand_kind = OperandKind::command_line,
      .operand_syntax = "-- COMMAND...",
      .summary = "Run it; report the CUDA calls that failed, and why",
      .examples = {"cuvet run -- ./solver input.dat", "srun cuvet run -o report.%h.%p -- python train.py"},
      .options = {{.name = "--output",
                   .value_name = "FILE",
                   .help = "The report file; %h is the hostname, %p the PID",
                   .short_name = "-o",
                   .accepts_path = true},
                  make_env_option("Set a variable for the command"),
                  {"--verbose", "", "Also list expected statuses and tracer limitations", "-v"},
                  make_format_option()},
      .run = run_traced_command,
  };
}

} // namespace cuvet
