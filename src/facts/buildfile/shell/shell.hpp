#pragma once

#include "facts/buildfile/reader_context.hpp"

namespace cuvet::project {

struct ShellCommand {
  TrackedStrings words;
  /// The operator before it, such as "|" or "&&".
  std::string preceding_operator;
  /// Inside `if` or `case`, or after ||.
  bool is_in_branch = false;
  /// Inside a loop that may run zero times: `while`, `until`, or `for` over a list that may be empty.
  bool is_in_conditional_loop = false;
  /// Standard output is redirected.
  bool is_output_redirected = false;

  bool is_conditional() const { return is_in_branch || is_in_conditional_loop; }
};

/// Parses a POSIX shell `line` into simple commands, without their redirections.
std::vector<ShellCommand> parse_shell_commands(ReaderContext& context, const TrackedString& line,
                                               const VariableMap& exported = {});
/// Splits `line` and removes quotes, without expansion. On Windows a backslash escapes only a quote.
TrackedStrings split_shell_words(const TrackedString& line, bool is_windows = false);
/// The output of `line` if all its commands can be simulated, or else the unknown marker. Executes nothing.
TrackedString simulate_shell_output(ReaderContext& context, const TrackedString& line, const std::string& directory);

} // namespace cuvet::project
