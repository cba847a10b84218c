#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/os/atomic_write.hpp"
#include "util/os/shell.hpp"
#include "util/strings.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace cuvet {
namespace {

ToolkitSwitch resolve_toolkit_switch(const ToolkitRequest& request, const std::optional<std::string>& toolkit) {
  const auto change = switch_toolkit(request, toolkit);
  if (!change) {
    throw Error("{}", change.error());
  }
  for (const std::string& warning : change->warnings) {
    print_error(warning);
  }
  return *change;
}

int print_toolkit_environment(const ToolkitRequest& request, const ParsedArguments& arguments) {
  try {
    const bool is_undo = arguments.has_option("--undo");
    if (arguments.operands.size() != (is_undo ? 1 : 2)) {
      throw Error("toolkit env takes a version, a directory or --undo");
    }
    const ToolkitSwitch change =
        resolve_toolkit_switch(request, is_undo ? std::nullopt : std::optional(arguments.operands[1]));
    return print_output(shell_script(change, arguments.find_value("--shell").value_or(detect_parent_shell())), 0);
  } catch (const Error& error) {
    // `eval "$(cuvet toolkit env ...)"` discards this exit status, so the script itself must fail.
    return print_output("false\n", print_error(error.what()));
  }
}

int execute_with_toolkit(const ToolkitRequest& request, const ParsedArguments& arguments) {
  if (arguments.separator_index != 2 || arguments.operands.size() < 3 || request.on.root) {
    throw Error("usage: cuvet toolkit exec VERSION -- COMMAND...");
  }
  auto changes = resolve_toolkit_switch(request, arguments.operands[1]).changes;
  changes.insert(request.on.variables.begin(), request.on.variables.end());
  const int error_number = replace_process({arguments.operands.begin() + 2, arguments.operands.end()}, changes);
  print_error(format("cannot run {}: {}", arguments.operands[2], std::generic_category().message(error_number)));
  // A shell's exit statuses for a command that is not found, and for one that is not executable.
  return error_number == ENOENT ? 127 : 126;
}

int write_modulefiles(const ToolkitRequest& request, const ParsedArguments& arguments) {
  if (arguments.operands.size() != 2) {
    throw Error("toolkit modulefiles takes one output directory");
  }
  const auto generated_files = modulefiles(request);
  if (!generated_files) {
    return print_error(generated_files.error());
  }
  const auto file_system = make_real_file_system();
  for (const Modulefile& file : *generated_files) {
    if (const std::string path = join_path(arguments.operands[1], file.path);
        file_system->exists(path) && !contains(file_system->read_or_empty(path), k_modulefile_mark)) {
      throw Error("{} was not written by cuvet, so nothing was changed; move it, or give another directory", path);
    }
  }
  std::string written_paths;
  for (const Modulefile& file : *generated_files) {
    const std::string path = join_path(arguments.operands[1], file.path);
    try {
      std::filesystem::create_directories(get_parent_directory(path));
      replace_file(path, file.text);
    } catch (const std::exception& error) {
      throw Error("cannot write {}: {}", path, error.what());
    }
    written_paths += escape_control_characters(path) + "\n";
  }
  return print_output(written_paths, 0);
}

int run_toolkit_command(const ParsedArguments& arguments) {
  const ToolkitRequest request{.search = arguments.get_values("--search"),
                               .on = arguments.make_machine_request(),
                               .library_path = arguments.has_option("--library-path")};
  const std::string action = arguments.operands.empty() ? "list" : to_lowercase(arguments.operands[0]);
  if (action == "list" && arguments.operands.size() <= 1) {
    return print_report(list_toolkits(request), arguments);
  }
  if (action == "env") {
    return print_toolkit_environment(request, arguments);
  }
  if (action == "exec") {
    return execute_with_toolkit(request, arguments);
  }
  if (action == "modulefiles") {
    return write_modulefiles(request, arguments);
  }
  throw Error("toolkit takes list, env VERSION, exec VERSION -- COMMAND, or modulefiles DIR");
}

} // namespace

CommandSpec make_toolkit_command() {
  return {
      .name = "toolkit",
      .operand_kind = OperandKind::command_line,
      .operand_syntax = "[list|env|exec|modulefiles] ...",
      .operand_choices = {"list", "env", "exec", "modulefiles"},
      .summary = "List the toolkits, or switch among them",
      .examples = {"cuvet toolkit list", "eval \"$(cuvet toolkit env 12.4)\"",
                   "cuvet toolkit env 12.4 | source    # in fish", "cuvet toolkit exec 12.4 -- make",
                   "cuvet toolkit modulefiles ~/modulefiles"},
      .options = {{.name = "--search",
                   .value_name = "DIR",
                   .help = "Also search in and under DIR; repeatable",
                   .is_repeatable = true,
                   .accepts_path = true},
                  {.name = "--shell",
                   .value_name = "SHELL",
                   .help = "For env: bash, zsh or fish; by default the calling one",
                   .choices = {"bash", "zsh", "sh", "fish"}},
                  {"--undo", "", "For env: restore the original environment"},
                  {"--library-path", "", "Also change LD_LIBRARY_PATH"},
                  make_root_option(),
                  make_target_option("For list: the GPU and driver to check"),
                  make_env_option(),
                  make_format_option()},
      .run = run_toolkit_command,
  };
}

} // namespace cuvet
