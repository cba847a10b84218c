#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/strings.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>

namespace cuvet {
namespace {

class HelpFormatter final : public CLI::Formatter {
public:
  explicit HelpFormatter(std::string operand_syntax) : m_operand_syntax(std::move(operand_syntax)) { column_width(22); }

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return format("\nUsage: {}\n", trim_whitespace(format("{} [OPTIONS] {}", name, m_operand_syntax)));
  }

private:
  std::string m_operand_syntax;
};

void register_option(CLI::App& parser, const OptionSpec& option, ParsedArguments& arguments) {
  const std::string names = option.short_name.empty() ? option.name : option.short_name + "," + option.name;
  const auto add_value = [&](const std::string& value) { arguments.options[option.name].push_back(value); };
  if (option.value_name.empty()) {
    parser.add_flag_callback(names, [add_value] { add_value(""); }, option.help);
    return;
  }
  // Each occurrence takes exactly one value, so that a repeatable option does not consume the operands after it.
  CLI::Option* parser_option = parser.add_option_function<std::string>(names, add_value, option.help);
  parser_option->trigger_on_parse(option.is_repeatable)->type_name(option.value_name);
  if (!option.choices.empty()) {
    parser_option->transform(CLI::IsMember(option.choices, CLI::ignore_case).description(""));
  }
}

// Empty if no name in `specs` is within k_max_edit_distance of `argument`.
template <typename Spec>
std::string find_nearest_name(const std::vector<Spec>& specs, std::string_view argument) {
  constexpr size_t k_max_edit_distance = 2;
  const auto get_distance = [&](const Spec& spec) { return compute_edit_distance(to_lowercase(argument), spec.name); };
  const auto nearest = std::ranges::min_element(specs, {}, get_distance);
  return nearest != specs.end() && get_distance(*nearest) <= k_max_edit_distance ? nearest->name : "";
}

// "--format json" for "--json", or "--target" for "--targt". Empty if there is no suggestion.
std::string suggest_option(const CommandSpec& command, std::string_view argument) {
  const std::string_view name = argument.substr(0, argument.find('='));
  const std::string_view name_without_dashes = name.substr(std::min(name.size(), name.find_first_not_of('-')));
  for (const OptionSpec& option : command.options) {
    if (contains_value(option.choices, name_without_dashes)) {
      return format("{} {}", option.name, name_without_dashes);
    }
  }
  return find_nearest_name(command.options, name);
}

std::string describe_unknown_option(const CommandSpec& command, std::string_view argument) {
  std::string message = format("{} has no option {}", command.name, argument);
  if (const std::string suggestion = suggest_option(command, argument); !suggestion.empty()) {
    message += format(" (did you mean {}?)", suggestion);
  } else if (command.operand_kind == OperandKind::command_line) {
    message += " (put -- before a command to execute)";
  }
  return message;
}

std::string describe_unknown_command(const std::vector<CommandSpec>& commands, const std::string& argument) {
  const std::string suggestion = make_real_file_system()->exists(argument) ? "check " + quote_shell_argument(argument)
                                                                           : find_nearest_name(commands, argument);
  return format("there is no command '{}'; {}", argument,
                suggestion.empty() ? "see 'cuvet --help'" : format("did you mean: cuvet {}", suggestion));
}

// Accepts `help [COMMAND]`, `version` and `-V` as other tools do, and inserts the default command.
void normalize_command_name(std::vector<std::string>& command_line) {
  constexpr std::array<std::string_view, 3> k_global_options = {"-h", "--help", "--version"};
  if (command_line.empty()) {
    command_line = {"doctor"};
    return;
  }
  const std::string first_argument = command_line[0];
  if (first_argument == "help") {
    command_line.erase(command_line.begin());
    command_line.resize(std::min<size_t>(command_line.size(), 1));
    command_line.emplace_back("--help");
  } else if (first_argument == "version" || first_argument == "-V") {
    command_line = {"--version"};
  } else if (first_argument.starts_with('-') && !contains_value(k_global_options, first_argument)) {
    command_line.insert(command_line.begin(), "doctor");
  }
}

void add_operand(const CommandSpec& command, const std::string& operand, ParsedArguments& arguments) {
  if (command.operand_kind == OperandKind::none) {
    throw Error("{} takes only options; unexpected argument '{}'", command.name, operand);
  }
  arguments.operands.push_back(operand);
}

void register_subcommand(CLI::App& app, const CommandSpec& command, ParsedArguments& arguments) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.formatter(std::make_shared<HelpFormatter>(command.operand_syntax))
      ->footer("Examples:\n  " + join_strings(command.examples, "\n  "));
  for (const OptionSpec& option : command.options) {
    register_option(parser, option, arguments);
  }
  // CLI11 would parse a positional such as "[a,b]" as a list, so operands are collected from the unparsed arguments.
  parser.allow_extras()->parse_complete_callback([&] {
    for (const std::string& argument : parser.remaining()) {
      if (argument.starts_with('-') && argument != "-") {
        throw Error("{}", describe_unknown_option(command, argument));
      }
      add_operand(command, argument, arguments);
    }
  });
}

// `command` is null if the command line names none.
int print_usage_error(const CommandSpec* command, std::string_view message) {
  if (command == nullptr) {
    return print_error(format("{}; see 'cuvet --help'", message));
  }
  const int exit_status = print_error(format("{}; see 'cuvet {} --help'", message, command->name));
  return print_output(command->usage_error_output, exit_status);
}

} // namespace

int run_command_line(std::vector<std::string> command_line) {
  CLI::App app("Will this CUDA program run here? If not, why, and what fixes it?", "cuvet");
  app.formatter(std::make_shared<HelpFormatter>("[COMMAND]"));
  app.set_version_flag("--version", "cuvet " CUVET_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Exit status: 0 nothing wrong, 1 an error was found, 2 could not tell.");
  const std::vector<CommandSpec> commands = make_all_commands();
  ParsedArguments arguments;
  for (const CommandSpec& command : commands) {
    register_subcommand(app, command, arguments);
  }

  normalize_command_name(command_line);
  const std::string& command_name = command_line[0];
  const CommandSpec* command = find_first(commands, [&](const CommandSpec& spec) { return spec.name == command_name; });
  if (command == nullptr && !command_name.starts_with('-')) {
    return print_error(describe_unknown_command(commands, command_name));
  }
  const auto separator = std::ranges::find(command_line, "--");
  try {
    // CLI11 takes the arguments in reverse order. It does not see those after "--".
    app.parse(std::vector(std::make_reverse_iterator(separator), command_line.rend()));
    if (command == nullptr) {
      return print_error(describe_unknown_command(commands, command_name));
    }
    if (separator != command_line.end()) {
      arguments.separator_index = arguments.operands.size();
      for (auto operand = separator + 1; operand != command_line.end(); ++operand) {
        add_operand(*command, *operand, arguments);
      }
    }
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const std::runtime_error& error) {
    return print_usage_error(command, error.what());
  }
  return command->run(arguments);
}

} // namespace cuvet
