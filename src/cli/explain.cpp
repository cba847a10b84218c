#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/strings.hpp"

#include <cstdio>

namespace cuvet {
namespace {

std::string read_standard_input() {
  constexpr size_t k_max_size = size_t{2} << 30;
  constexpr size_t k_chunk_size = size_t{1} << 20;
  std::string text;
  for (size_t read_size = k_chunk_size; read_size == k_chunk_size;) {
    if (text.size() >= k_max_size) {
      throw Error("standard input is longer than 2 GiB; give the log as a file");
    }
    const size_t offset = text.size();
    text.resize(offset + k_chunk_size);
    read_size = std::fread(&text[offset], 1, k_chunk_size, stdin);
    text.resize(offset + read_size);
  }
  return text;
}

int run_explain_command(const ParsedArguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  std::optional<MachineRequest> machine;
  if (arguments.has_option("--here") || arguments.has_option("--root") || arguments.has_option("--target")) {
    machine = arguments.make_machine_request();
  }
  const auto file_system = make_real_file_system();
  if (words.empty() && get_terminal_width(StandardStream::input)) {
    throw Error("nothing to explain: give an error's code or message, a rule or a log file; or - to paste a log");
  }
  const bool reads_stdin = words.empty() || words == std::vector<std::string>{"-"};
  // A number is an error code, even if a file named "209" exists.
  if (!reads_stdin && words.size() == 1 && !parse_number(words[0]) && file_system->exists(words[0])) {
    try {
      const MappedFile log = file_system->map(words[0], AccessPattern::sequential);
      return print_report(explain({log.bytes.to_string_view(), machine}), arguments);
    } catch (const Error& error) {
      throw Error("cannot read {}: {}", words[0], error.what());
    }
  }
  const std::string text = reads_stdin ? read_standard_input() : join_strings(words, " ");
  const auto report = explain({text, machine});
  const bool resembles_file_name = words.size() == 1 && contains(words[0], ".") && !contains(words[0], " ");
  if (report && report->explanations.empty() && resembles_file_name) {
    print_error(format("there is no file {}, so the argument was read as an error message", words[0]));
  }
  return print_report(report, arguments);
}

} // namespace

CommandSpec make_explain_command() {
  return {
      .name = "explain",
      .operand_kind = OperandKind::values,
      .operand_syntax = "[TEXT|FILE|-]",
      .summary = "What does this error code, message, log or rule mean?",
      .examples = {"cuvet explain 209", "python train.py 2>&1 | cuvet explain --here"},
      .options = {make_root_option(),
                  {"--here", "", "Narrow the causes by checking this machine"},
                  make_target_option("Narrow the causes with this snapshot"),
                  make_job_env_option(),
                  make_env_option(),
                  make_format_option()},
      .run = run_explain_command,
  };
}

} // namespace cuvet
