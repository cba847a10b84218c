#include "cuvet/check.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "cuvet/probe.hpp"

namespace cuvet {
namespace {

tl::expected<Report, std::string> compute_check_report(const ParsedArguments& arguments) {
  const auto config = arguments.has_option("--no-config") ? ProjectConfig()
                                                          : read_config(arguments.find_value("--config").value_or("."));
  if (!config) {
    return tl::make_unexpected(config.error());
  }
  ProgressLine progress;
  CheckRequest request{.paths = arguments.operands,
                       .on = arguments.make_machine_request(),
                       .accepted = config->accepted,
                       .on_progress = progress.make_observer(),
                       .illustrated = arguments.get_output_format() == OutputFormat::html};
  if (arguments.has_option("--live")) {
    return check_live(request);
  }
  // --root selects the machine, so it overrides the targets of a cuvet.toml that was found implicitly.
  if (request.on.targets.empty() && (!request.on.root || arguments.has_option("--config"))) {
    request.on.targets = config->targets;
  }
  return check(request);
}

} // namespace

CommandSpec make_check_command() {
  return {
      .name = "check",
      .operand_kind = OperandKind::values,
      .operand_syntax = "PATH...",
      .summary = "Will it run? Programs, wheels, environments, images",
      .examples = {"cuvet check ./solver", "cuvet check .venv",
                   "cuvet check dist/*.whl --target T4 --target 'RTX 4090, driver 550'"},
      .options = {make_root_option(),
                  make_target_option("A GPU and driver, or snapshots"),
                  make_job_env_option(),
                  make_env_option(),
                  {"--live", "", "Also have this machine's driver load the device code"},
                  {.name = "--config",
                   .value_name = "FILE",
                   .help = "Targets and accepted findings (default: cuvet.toml)",
                   .accepts_path = true},
                  {"--no-config", "", "Do not read cuvet.toml or pyproject.toml"},
                  {"--verbose", "", "Show the selected cubins, PTX and libraries", "-v"},
                  make_format_option()},
      .run = [](const ParsedArguments& arguments) { return print_report(compute_check_report(arguments), arguments); },
  };
}

} // namespace cuvet
