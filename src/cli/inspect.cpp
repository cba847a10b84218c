#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"

namespace cuvet {
namespace {

tl::expected<InspectReport, std::string> compute_inspect_report(const ParsedArguments& arguments) {
  ProgressLine progress;
  return inspect({.paths = arguments.operands,
                  .root = arguments.find_value("--root"),
                  .modules = arguments.has_option("--modules"),
                  .kernels = arguments.has_option("--kernels"),
                  .on_progress = progress.make_observer()});
}

} // namespace

CommandSpec make_inspect_command() {
  return {
      .name = "inspect",
      .operand_kind = OperandKind::values,
      .operand_syntax = "PATH...",
      .summary = "List the SASS, PTX and CUDA dependencies of a file",
      .examples = {"cuvet inspect --kernels ./solver"},
      .options = {make_root_option(),
                  {"--modules", "", "List each module and its images"},
                  {"--kernels", "", "List each module's kernels too"},
                  make_format_option(),
                  {"--verbose", "", "List each skipped input with its reason", "-v"}},
      .run =
          [](const ParsedArguments& arguments) { return print_report(compute_inspect_report(arguments), arguments); },
  };
}

} // namespace cuvet
