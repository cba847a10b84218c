#include "cuvet/migrate.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/os/process.hpp"

#include <cstdio>

namespace cuvet {
namespace {

int run_migrate_command(const ParsedArguments& arguments) {
  const auto report = migrate({.paths = arguments.operands,
                               .to = arguments.find_value("--to"),
                               .write = arguments.has_option("--write"),
                               .verify = arguments.has_option("--verify")});
  if (!report || report->written || arguments.get_output_format() != OutputFormat::text) {
    return print_report(report, arguments);
  }
  if (get_terminal_width(StandardStream::output)) {
    return print_output(render_text(make_document_with_diff(*report), detect_terminal_options(StandardStream::output)),
                        report->exit_status());
  }
  // Standard output has only the unescaped diff, so that `git apply` accepts it. The rest goes to standard error.
  const int exit_status = print_output(report->diff(), report->exit_status());
  std::fputs(render_report(*report, arguments, detect_terminal_options(StandardStream::error)).c_str(), stderr);
  return exit_status;
}

} // namespace

CommandSpec make_migrate_command() {
  return {
      .name = "migrate",
      .operand_kind = OperandKind::values,
      .operand_syntax = "PATH...",
      .summary = "Port old CUDA code to a current toolkit",
      .examples = {"cuvet migrate src/ > cuda.patch", "cuvet migrate . --to 13.0 --verify --write"},
      .options = {{"--to", "VERSION", "The CUDA version; by default, the toolkit in use"},
                  {"--write", "", "Change the files instead of printing a diff"},
                  {"--verify", "", "Compile a copy of the result with nvcc"},
                  make_format_option()},
      .run = run_migrate_command,
  };
}

} // namespace cuvet
