#pragma once

// Commands and options are plain data, so that only argument_parser.cpp includes CLI11, which is slow to compile.

#include "cuvet/machine.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

struct OptionSpec {
  /// The long name, as in "--output".
  std::string name;
  /// The placeholder for its value in --help. Empty for a flag.
  std::string value_name;
  std::string help;
  std::string short_name = {};
  /// If not empty, the value must be one of these, ignoring case.
  std::vector<std::string> choices = {};
  bool is_repeatable = false;
  /// Shells complete the value as a file name.
  bool accepts_path = false;
};

enum class OutputFormat : uint8_t { text, json, sarif, markdown, html };

/// The arguments after the command's name.
struct ParsedArguments {
  std::vector<std::string> operands;
  /// The number of operands before "--", if it was given.
  std::optional<size_t> separator_index;
  /// The values of each option, by long name.
  std::map<std::string, std::vector<std::string>, std::less<>> options;

  bool has_option(std::string_view name) const { return options.contains(name); }
  std::vector<std::string> get_values(std::string_view name) const;
  /// The last value of the option.
  std::optional<std::string> find_value(std::string_view name) const;
  /// Throws Error unless the value is a non-negative integer.
  std::optional<size_t> find_number(std::string_view name) const;
  /// Throws Error unless every value of the option has the form NAME=VALUE.
  std::map<std::string, std::string> parse_assignments(std::string_view option_name) const;
  /// From --root, --target, --env and --job-env.
  MachineRequest make_machine_request() const;
  OutputFormat get_output_format() const;
};

enum class OperandKind : uint8_t {
  none,
  /// Paths or words. "--" only ends the options.
  values,
  /// The operands after "--" are another program's command line.
  command_line,
};

struct CommandSpec {
  std::string name;
  OperandKind operand_kind = OperandKind::none;
  /// The operands as the usage line shows them.
  std::string operand_syntax = {};
  /// The values that shells offer for the first operand.
  std::vector<std::string> operand_choices = {};
  std::string summary;
  std::vector<std::string> examples;
  std::vector<OptionSpec> options;
  /// Returns the exit status.
  int (*run)(const ParsedArguments&);
  /// Printed on standard output if the arguments cannot be parsed.
  std::string usage_error_output = {};
};

/// In the order of --help.
std::vector<CommandSpec> make_all_commands();
/// `command_line` excludes the program's name. Returns the exit status.
int run_command_line(std::vector<std::string> command_line);

OptionSpec make_root_option();
OptionSpec make_env_option(const std::string& help = "Evaluate with this variable set");
OptionSpec make_target_option(const std::string& help);
OptionSpec make_job_env_option();
OptionSpec make_format_option();

} // namespace cuvet
