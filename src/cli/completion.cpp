// Generates the shell completion scripts and the man page from the CommandSpec of each command.

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "output/shell_script.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <map>

namespace cuvet {
namespace {

std::string generate_bash_completion(const std::vector<CommandSpec>& commands) {
  std::vector<std::string> command_names;
  std::string cases;
  for (const CommandSpec& command : commands) {
    command_names.push_back(command.name);
    std::vector<std::string> option_names = {"--help"};
    for (const OptionSpec& option : command.options) {
      option_names.push_back(option.name);
      if (!option.choices.empty()) {
        cases += format("  {}:{}:*) choices={} ;;\n", command.name, option.name,
                        quote_shell_argument(join_strings(option.choices, " ")));
      }
    }
    cases += format("  {}:*:-*) choices={} ;;\n", command.name, quote_shell_argument(join_strings(option_names, " ")));
    if (!command.operand_choices.empty()) {
      cases += format("  {0}:{0}:*) choices={1} ;;\n", command.name,
                      quote_shell_argument(join_strings(command.operand_choices, " ")));
    }
  }
  return format(R"(_cuvet() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices=
  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}}:$word in
{}  esac
  ((COMP_CWORD > 1)) || choices='{} --help --version'
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _cuvet cuvet
)",
                cases, join_strings(command_names, " "));
}

std::string format_zsh_value_action(const OptionSpec& option) {
  if (!option.choices.empty()) {
    return format("({})", join_strings(option.choices, " "));
  }
  // For _arguments, the action " " requires a value and offers no completions.
  return option.accepts_path ? "_files" : " ";
}

std::string format_zsh_option(const OptionSpec& option) {
  const std::string escaped_help = replace_all(replace_all(option.help, "]", "\\]"), ":", "\\:");
  std::string spec = format("{}{}[{}]", option.is_repeatable ? "*" : "", option.name, escaped_help);
  if (!option.value_name.empty()) {
    spec += format(":{}:{}", option.value_name, format_zsh_value_action(option));
  }
  return quote_shell_argument(spec);
}

std::string generate_zsh_completion(const std::vector<CommandSpec>& commands) {
  std::string summaries;
  std::string cases;
  for (const CommandSpec& command : commands) {
    summaries += format("  {}\n", quote_shell_argument(command.name + ":" + command.summary));
    cases += format("{}) _arguments -S --help", command.name);
    for (const OptionSpec& option : command.options) {
      cases += " \\\n  " + format_zsh_option(option);
    }
    if (!command.operand_choices.empty()) {
      cases += format(" '1:action:({})'", join_strings(command.operand_choices, " "));
    }
    cases += " '*:path:_files' ;;\n";
  }
  return format(R"(#compdef cuvet
local -a commands=(
{})
if ((CURRENT == 2)); then
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                summaries, cases);
}

std::string format_fish_value_arguments(const OptionSpec& option) {
  if (option.value_name.empty()) {
    return "";
  }
  // -r requires a value, and -x also disables file name completion.
  return option.accepts_path ? " -r" : format(" -x -a '{}'", join_strings(option.choices, " "));
}

std::string generate_fish_completion(const std::vector<CommandSpec>& commands) {
  std::string text;
  for (const CommandSpec& command : commands) {
    const std::string line_prefix = format("complete -c cuvet -n '__fish_seen_subcommand_from {}'", command.name);
    text += format("complete -c cuvet -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                   quote_fish_argument(command.summary));
    if (!command.operand_choices.empty()) {
      text += format("{} -a '{}'\n", line_prefix, join_strings(command.operand_choices, " "));
    }
    for (const OptionSpec& option : command.options) {
      text += format("{} -l {}{} -d {}\n", line_prefix, option.name.substr(2), format_fish_value_arguments(option),
                     quote_fish_argument(option.help));
    }
  }
  return text;
}

std::string escape_roff_text(std::string_view text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

std::string generate_man_page(const std::vector<CommandSpec>& commands) {
  std::string text = format(".TH CUVET 1 \"\" \"cuvet {}\"\n.nh\n.ad l\n.SH NAME\ncuvet \\- will this CUDA program run "
                            "here; if not, why, and what fixes it?\n"
                            ".SH SYNOPSIS\n.B cuvet\n[COMMAND] [OPTIONS]\n.SH COMMANDS\n",
                            CUVET_VERSION);
  for (const CommandSpec& command : commands) {
    text +=
        format(".SS {}\n{}\n",
               escape_roff_text(trim_whitespace(format("cuvet {} [OPTIONS] {}", command.name, command.operand_syntax))),
               escape_roff_text(command.summary));
    for (const OptionSpec& option : command.options) {
      const std::string names = option.short_name.empty() ? option.name : option.short_name + ", " + option.name;
      text += format(".TP\n\\fB{}\\fR {}\n{}\n", escape_roff_text(names), escape_roff_text(option.value_name),
                     escape_roff_text(option.help));
    }
    text += ".PP\nExamples:\n.RS\n";
    for (const std::string& example : command.examples) {
      text += escape_roff_text(example) + "\n.br\n";
    }
    text += ".RE\n";
  }
  return text + ".SH EXIT STATUS\n0: nothing is wrong. 1: an error was found. 2: it could not tell.\n";
}

int run_completion_command(const ParsedArguments& arguments) {
  static const std::map<std::string, std::string (*)(const std::vector<CommandSpec>&)> k_generators = {
      {"bash", generate_bash_completion},
      {"zsh", generate_zsh_completion},
      {"fish", generate_fish_completion},
      {"man", generate_man_page}};
  const auto generator =
      arguments.operands.size() == 1 ? k_generators.find(to_lowercase(arguments.operands[0])) : k_generators.end();
  if (generator == k_generators.end()) {
    throw Error("completion takes one of bash, zsh, fish and man");
  }
  return print_output(generator->second(make_all_commands()), 0);
}

} // namespace

CommandSpec make_completion_command() {
  return {
      .name = "completion",
      .operand_kind = OperandKind::values,
      .operand_syntax = "bash|zsh|fish|man",
      .operand_choices = {"bash", "zsh", "fish", "man"},
      .summary = "Print a shell completion script, or the man page",
      .examples = {"source <(cuvet completion bash)", "cuvet completion man | man -l -"},
      .run = run_completion_command,
  };
}

} // namespace cuvet
