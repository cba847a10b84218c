#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

int run_diff_command(const ParsedArguments& arguments) {
  const std::vector<std::string>& snapshot_paths = arguments.operands;
  if (snapshot_paths.empty() || snapshot_paths.size() > 2) {
    throw Error("diff takes one snapshot, or two; see 'cuvet diff --help'");
  }
  DiffRequest request{.old_snapshot = snapshot_paths[0], .on = arguments.make_machine_request()};
  if (snapshot_paths.size() == 2) {
    request.new_snapshot = snapshot_paths[1];
  }
  return print_report(diff(request), arguments);
}

} // namespace

CommandSpec make_diff_command() {
  return {
      .name = "diff",
      .operand_kind = OperandKind::values,
      .operand_syntax = "OLD [NEW]",
      .summary = "What changed since a snapshot, and does it matter?",
      .examples = {"cuvet diff before.json"},
      .options = {make_root_option(), make_env_option(), make_format_option()},
      .run = run_diff_command,
  };
}

} // namespace cuvet
