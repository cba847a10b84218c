#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/os/mapping_errors.hpp"

namespace cuvet {

// Each is defined in the file that has the command's name.
CommandSpec make_doctor_command();
CommandSpec make_check_command();
CommandSpec make_inspect_command();
CommandSpec make_run_command();
CommandSpec make_probe_command();
CommandSpec make_explain_command();
CommandSpec make_snapshot_command();
CommandSpec make_diff_command();
CommandSpec make_migrate_command();
CommandSpec make_build_command();
CommandSpec make_flags_command();
CommandSpec make_toolkit_command();
CommandSpec make_completion_command();

std::vector<CommandSpec> make_all_commands() {
  return {
      make_doctor_command(),     make_check_command(),   make_inspect_command(),  make_run_command(),
      make_probe_command(),      make_explain_command(), make_snapshot_command(), make_diff_command(),
      make_migrate_command(),    make_build_command(),   make_flags_command(),    make_toolkit_command(),
      make_completion_command(),
  };
}

} // namespace cuvet

int main(int argc, char** argv) {
  cuvet::exit_on_mapped_file_error();
  try {
    return cuvet::run_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    return cuvet::print_error(error.what());
  }
}
