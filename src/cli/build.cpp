#include "cuvet/build.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

int run_build_command(const ParsedArguments& arguments) {
  const bool has_command = arguments.separator_index == 0 && !arguments.operands.empty();
  const bool has_optional_path = !arguments.separator_index && arguments.operands.size() <= 1;
  if (!has_command && !has_optional_path) {
    throw Error("build takes one build file or directory, or one command after --");
  }
  BuildRequest request{.cuda = arguments.find_value("--cuda").value_or(""),
                       .definitions = arguments.parse_assignments("--define"),
                       .on = arguments.make_machine_request()};
  if (has_command) {
    request.command = arguments.operands;
  } else if (!arguments.operands.empty()) {
    request.path = arguments.operands[0];
  }
  return print_report(build(request), arguments);
}

} // namespace

CommandSpec make_build_command() {
  return {
      .name = "build",
      .operand_kind = OperandKind::command_line,
      .operand_syntax = "[PATH | -- COMMAND...]",
      .summary = "Will this build configuration work?",
      .examples = {"cuvet build", "cuvet build App.sln --cuda 12.9 --target 'RTX 4090'",
                   "cuvet build -- nvcc -arch=sm_70 solver.cu"},
      .options = {{"--cuda", "VERSION", "Evaluate with this toolkit, installed or not"},
                  {.name = "--define",
                   .value_name = "NAME=VALUE",
                   .help = "As given to make, CMake or MSBuild; repeatable",
                   .short_name = "-D",
                   .is_repeatable = true},
                  make_root_option(),
                  make_target_option("A GPU that the output must run on"),
                  make_job_env_option(),
                  make_env_option(),
                  {"--verbose", "", "Show every note and every group of commands", "-v"},
                  make_format_option()},
      .run = run_build_command,
  };
}

} // namespace cuvet
