// Makefiles use the shell to query the platform and the nvcc version. The common commands for that are simulated from
// files; the output of any other command is unknown.

#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/os/system_info.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <array>

namespace cuvet::project {
namespace {

struct SimulatedOutput {
  TrackedString text;
  bool succeeded = true;
};

using SimulationResult = std::optional<SimulatedOutput>;

// In a basic regular expression, (){}+?| are operators only after a backslash.
std::string convert_basic_regex_to_extended(std::string_view pattern) {
  std::string extended;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escaped = pattern[i] == '\\' && i + 1 < pattern.size();
    if (is_escaped) {
      ++i;
    }
    if (is_escaped != is_character_in(pattern[i], "(){}+?|")) {
      extended += '\\';
    }
    extended += pattern[i];
  }
  return extended;
}

// "cut -d. -f2" and "awk '{print $2}'".
std::optional<std::string> extract_column(const std::string& name, const std::string& options,
                                          const std::string& operand, const std::string& line) {
  const bool is_cut = name == "cut" && contains(options, "-d");
  std::optional<uint64_t> column;
  if (is_cut) {
    column = parse_number(get_text_after(options, "-f").substr(0, 1));
  } else if (const auto printed_fields = split_nonempty(get_text_after(operand, "print $"), " }");
             printed_fields.size() == 1) {
    column = parse_number(printed_fields[0]);
  }
  if (column && column > 0U && (is_cut || (name == "awk" && operand.starts_with('{')))) {
    const std::string_view separator = get_text_after(options, is_cut ? "-d" : "-F").substr(0, 1);
    const auto columns = separator.empty() ? split_nonempty(line) : split_string(line, separator);
    return std::string(*column <= columns.size() ? columns[*column - 1] : "");
  }
  return std::nullopt;
}

// Applies grep, sed, cut or awk to `line`. Returns nullopt for an unsupported form.
std::optional<std::string> apply_filter_to_line(const std::string& name, const std::string& options,
                                                const std::string& operand, std::string line) {
  const std::string expression =
      name == "egrep" || options.find_first_of("EPr") != k_npos ? operand : convert_basic_regex_to_extended(operand);
  if (name.ends_with("grep") && options.find_first_not_of("-EPoe") == k_npos) {
    const RE2 pattern("(" + expression + ")", RE2::Quiet);
    if (!pattern.ok()) {
      return std::nullopt;
    }
    std::string match;
    if (!RE2::PartialMatch(line, pattern, &match)) {
      return "";
    }
    return contains(options, "o") ? match : line;
  }
  if (const auto parts = split_string(expression, expression.substr(std::min<size_t>(1, expression.size()), 1));
      name == "sed" && parts.size() == 4 && parts[0] == "s") {
    const RE2 pattern(parts[1], RE2::Quiet);
    if (!pattern.ok()) {
      return std::nullopt;
    }
    const bool is_changed = contains(parts[3], "g") ? RE2::GlobalReplace(&line, pattern, parts[2]) > 0
                                                    : RE2::Replace(&line, pattern, parts[2]);
    return is_changed || !contains(options, "n") ? line : "";
  }
  return extract_column(name, options, operand, line);
}

SimulationResult simulate_text_filter(const TrackedStrings& command, const TrackedString& input) {
  std::string options;
  std::vector<std::string> operands;
  for (size_t i = 1; i < command.size(); ++i) {
    const bool is_option_value = is_one_of(command[i - 1].str(), {"-d", "-f", "-F"});
    if (is_option_value || command[i][0] == '-') {
      options += command[i].str();
    } else {
      operands.push_back(command[i].str());
    }
  }
  if (input.empty()) {
    return std::nullopt;
  }
  TrackedStrings lines;
  for (const TrackedString& line : input.split_fields("\n")) {
    if (operands.size() > 1 || options.ends_with('-')) {
      return std::nullopt;
    }
    const auto filtered_line = apply_filter_to_line(command[0].str(), options, join_strings(operands, ""), line.str());
    if (!filtered_line) {
      return std::nullopt;
    }
    if (!filtered_line->empty()) {
      lines.emplace_back(*filtered_line, command[0].get_origin());
    }
  }
  return SimulatedOutput{join_tracked(lines, "\n"), !lines.empty() || !command[0].str().ends_with("grep")};
}

// The relation for an operator of test(1), or an empty string.
std::string_view convert_test_operator(std::string_view name) {
  static constexpr auto k_relations = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"}, {"-le", "<="}, {"-gt", ">"}, {"-ge", ">="}});
  const auto* entry = find_first(k_relations, [&](const auto& pair) { return pair.first == name; });
  return entry != nullptr ? entry->second : "";
}

// Simulates test and expr on non-negative integers. -a has higher precedence than -o.
SimulationResult simulate_numeric_test(const TrackedStrings& operands, bool is_expr) {
  bool is_true = false;
  bool is_conjunction_true = true;
  for (size_t i = 0; i < operands.size(); i += 4) {
    const auto get_word = [&](size_t offset) { return i + offset < operands.size() ? operands[i + offset].str() : ""; };
    const std::string relation = is_expr ? get_word(1) : std::string(convert_test_operator(get_word(1)));
    const auto left = parse_number(get_word(0));
    const auto right = parse_number(get_word(2));
    if (!left || !right || !is_one_of(relation, {"==", "!=", "<", "<=", ">", ">="}) ||
        !is_one_of(get_word(3), {"-a", "-o", "]", ""})) {
      return std::nullopt;
    }
    is_conjunction_true = is_conjunction_true && matches_relation(*left <=> *right, relation);
    if (get_word(3) != "-a") {
      is_true = is_true || is_conjunction_true;
      is_conjunction_true = true;
    }
  }
  if (!is_expr) {
    return SimulatedOutput{{}, is_true};
  }
  const SourceOffset origin = operands.empty() ? SourceOffset() : operands[0].get_origin();
  return SimulatedOutput{TrackedString(is_true ? "1" : "0", origin), is_true};
}

SimulationResult simulate_host_query(ReaderContext& context, const TrackedStrings& command,
                                     const std::string& operand_text, const std::string& directory) {
  const std::string& name = command[0].str();
  const auto make_output = [&](std::string_view value) {
    return SimulatedOutput{TrackedString(value, command[0].get_origin()), !value.empty()};
  };
  if (name == "uname" && is_one_of(operand_text, {"-m", "-p", "-s", ""})) {
    return make_output(operand_text == "-m" || operand_text == "-p" ? get_cpu_architecture() : get_kernel_name());
  }
  if (name == "which" || (name == "command" && operand_text.starts_with("-v "))) {
    return make_output(context.find_on_path(command.back().str()));
  }
  if (name == "pwd" || (name == "getconf" && operand_text == "LONG_BIT")) {
    return make_output(name == "pwd" ? make_absolute_path(context.files, directory) : "64");
  }
  if (classify_compiler(name) != CompilerDriver::nvcc || !is_one_of(operand_text, {"--version", "-V"})) {
    return std::nullopt;
  }
  const auto version = context.find_toolkit(name).version;
  if (!version) {
    return std::nullopt;
  }
  const std::string release = format("{}.{}", version->get_major(), version->get_minor());
  return make_output(format("nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release {}, V{}{}", release,
                            version->str(), version->str() == release ? ".0" : ""));
}

SimulationResult simulate_command(ReaderContext& context, const TrackedStrings& command, const TrackedString& input,
                                  const std::string& directory) {
  const std::string& name = command[0].str();
  const TrackedStrings operands(command.begin() + 1, command.end());
  const std::string operand_text = join_tracked(operands, " ").str();
  if (name == "echo" && !operand_text.starts_with('-')) {
    return SimulatedOutput{join_tracked(operands, " ")};
  }
  if (name == "dirname") {
    return SimulatedOutput{TrackedString(get_parent_directory(operand_text), command[0].get_origin())};
  }
  if (name == "tr" && is_one_of(operand_text, {"[:upper:] [:lower:]", "A-Z a-z", "[A-Z] [a-z]"})) {
    return SimulatedOutput{input.convert_case(/*to_upper=*/false)};
  }
  if (name == "tr" && operand_text.starts_with("-d ") && operand_text.size() == 4) {
    return SimulatedOutput{input.replace_all(operand_text.substr(3), "")};
  }
  if (name == "test" || name == "[" || name == "expr") {
    return simulate_numeric_test(operands, name == "expr");
  }
  return is_one_of(name, {"grep", "egrep", "sed", "cut", "awk"})
             ? simulate_text_filter(command, input)
             : simulate_host_query(context, command, operand_text, directory);
}

} // namespace

TrackedString simulate_shell_output(ReaderContext& context, const TrackedString& line, const std::string& directory) {
  TrackedStrings output;
  SimulatedOutput previous_output;
  bool is_skipped = false;
  for (ShellCommand& command : parse_shell_commands(context, line)) {
    const bool is_piped = command.preceding_operator == "|";
    if (!is_piped) {
      is_skipped = command.preceding_operator == (previous_output.succeeded ? "||" : "&&");
    }
    if (is_skipped) {
      continue;
    }
    for (TrackedString& word : command.words) {
      word = word.replace_all("$?", previous_output.succeeded ? "0" : "1");
    }
    if (!join_tracked(command.words, "").is_certain() ||
        (command.is_conditional() && command.preceding_operator != "||")) {
      return TrackedString::make_unknown(line.get_origin());
    }
    const SimulationResult command_output =
        simulate_command(context, command.words, is_piped ? previous_output.text : TrackedString(), directory);
    if (!command_output) {
      return TrackedString::make_unknown(line.get_origin());
    }
    previous_output = {command.is_output_redirected ? TrackedString() : command_output->text,
                       command_output->succeeded};
    if (is_piped && !output.empty()) {
      output.pop_back();
    }
    output.push_back(previous_output.text);
  }
  return join_tracked(join_tracked(output, " ").split_fields(), " ");
}

} // namespace cuvet::project
