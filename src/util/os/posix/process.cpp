#include "util/os/process.hpp"

#include "util/error.hpp"
#include "util/os/file_descriptor.hpp"
#include "util/os/posix/child_status_guard.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

namespace cuvet {
namespace {

using Clock = std::chrono::steady_clock;

// Kills `child` and returns nullopt if it is still running at `deadline`.
std::optional<ExitStatus> wait_until_deadline(pid_t child, Clock::time_point deadline) {
  while (true) {
    int status = 0;
    const pid_t exited_pid = waitpid(child, &status, WNOHANG);
    if (exited_pid < 0) {
      throw Error("cannot wait for process {}: {}", child, std::generic_category().message(errno));
    }
    if (exited_pid == child) {
      return ExitStatus::decode_wait_status(status);
    }
    if (Clock::now() >= deadline) {
      // Do not wait after the kill: a process that is blocked in a faulty driver may never exit.
      kill(child, SIGKILL);
      return std::nullopt;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

pid_t spawn_with_stdout(std::vector<std::string>& command, std::vector<std::string> env_entries, int output_fd) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr, to_c_string_array(command).data(),
                                to_c_string_array(env_entries).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error("{}", std::generic_category().message(error));
  }
  return child;
}

std::string read_until_deadline(int input_fd, Clock::time_point deadline) {
  constexpr size_t k_max_output_size = size_t{1} << 20;
  std::string output;
  std::array<char, 4096> buffer{};
  while (output.size() < k_max_output_size) {
    const auto remaining_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd readable{.fd = input_fd, .events = POLLIN};
    const int ready_count = remaining_ms > 0 ? poll(&readable, 1, static_cast<int>(remaining_ms)) : 0;
    if (ready_count < 0 && errno == EINTR) {
      continue;
    }
    const ssize_t read_size = ready_count > 0 ? read(input_fd, buffer.data(), buffer.size()) : 0;
    if (read_size <= 0) {
      break;
    }
    output.append(buffer.data(), static_cast<size_t>(read_size));
  }
  return output;
}

} // namespace

Environment get_process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals_index = text.find('='); equals_index != std::string_view::npos) {
      environment.emplace(text.substr(0, equals_index), text.substr(equals_index + 1));
    }
  }
  return environment;
}

const std::string* find_env_variable(const Environment& environment, std::string_view name) {
  const auto iterator = environment.find(name);
  return iterator == environment.end() ? nullptr : &iterator->second;
}

ExitStatus ExitStatus::decode_wait_status(int status) {
  return WIFSIGNALED(status) ? ExitStatus{128 + WTERMSIG(status), WTERMSIG(status)} : ExitStatus{WEXITSTATUS(status)};
}

std::vector<char*> to_c_string_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> format_env_entries(const Environment& environment) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : environment) {
    entries.push_back(name + "=" + value);
  }
  return entries;
}

ProcessOutput capture_process_output(std::vector<std::string> command, const Environment& environment,
                                     std::chrono::milliseconds timeout) {
  std::array<int, 2> pipe_fds{};
  if (pipe2(pipe_fds.data(), O_CLOEXEC) != 0) {
    throw Error("{}", std::generic_category().message(errno));
  }
  const FileDescriptor reader(pipe_fds[0]);
  FileDescriptor writer(pipe_fds[1]);
  const ChildStatusGuard status_guard;
  const pid_t child = spawn_with_stdout(command, format_env_entries(environment), writer.get());
  writer.close();

  const auto deadline = Clock::now() + timeout;
  ProcessOutput result{read_until_deadline(reader.get(), deadline)};
  result.exit_status = wait_until_deadline(child, deadline);
  return result;
}

std::optional<std::string> try_capture_stdout(std::vector<std::string> command, std::chrono::milliseconds timeout) {
  try {
    ProcessOutput result = capture_process_output(std::move(command), {}, timeout);
    if (!result.exit_status || result.exit_status->code != 0) {
      return std::nullopt;
    }
    return std::move(result.stdout_text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<size_t> get_terminal_width(StandardStream stream) {
  winsize size{};
  return ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) == 0 ? std::optional<size_t>(size.ws_col) : std::nullopt;
}

} // namespace cuvet
