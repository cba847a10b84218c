#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment get_process_environment();
/// Null if the variable is unset, which differs from an empty value.
const std::string* find_env_variable(const Environment& environment, std::string_view name);

struct ExitStatus {
  /// As a shell reports it: 128 + `signal` if a signal terminated the process.
  int code = 0;
  int signal = 0;

  static ExitStatus decode_wait_status(int status);
};

/// A null-terminated array of pointers into `strings`, for the argv or envp of exec.
std::vector<char*> to_c_string_array(std::vector<std::string>& strings);
std::vector<std::string> format_env_entries(const Environment& environment);

struct ProcessOutput {
  std::string stdout_text;
  /// nullopt if the process was killed for exceeding the timeout.
  std::optional<ExitStatus> exit_status;
};

/// Runs `command` with empty input and captures its standard output. `command[0]` is a path; PATH is not searched.
/// Throws Error if the process cannot be started or its exit status is unavailable.
ProcessOutput capture_process_output(std::vector<std::string> command, const Environment& environment,
                                     std::chrono::milliseconds timeout);
/// The standard output of `command`, run with an empty environment. nullopt unless it exits with 0 within `timeout`.
std::optional<std::string> try_capture_stdout(std::vector<std::string> command, std::chrono::milliseconds timeout);

enum class StandardStream : uint8_t { input, output, error };

/// In columns; 0 if the terminal reports no size. nullopt if `stream` is not a terminal.
std::optional<size_t> get_terminal_width(StandardStream stream);

} // namespace cuvet
