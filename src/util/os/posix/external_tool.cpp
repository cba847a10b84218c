#include "util/os/external_tool.hpp"

#include "util/error.hpp"
#include "util/os/posix/child_status_guard.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <thread>

namespace cuvet {
namespace {

void check_tool_syscall(bool has_succeeded, std::string_view name) {
  if (!has_succeeded) {
    throw Error("{} failed: {}", name, std::generic_category().message(errno));
  }
}

[[noreturn]] void execute_tool(char* const* arguments, char* const* variables, bool is_terminal, int stderr_fd,
                               pid_t parent_pid) {
  constexpr int k_exec_failure_code = 126;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (getppid() == parent_pid && dup2(null_fd, STDIN_FILENO) >= 0 &&
      dup2(is_terminal ? STDERR_FILENO : null_fd, STDOUT_FILENO) >= 0 && dup2(stderr_fd, STDERR_FILENO) >= 0) {
    execve(arguments[0], arguments, variables);
  }
  _exit(k_exec_failure_code);
}

std::string read_stream_tail(int input_fd) {
  std::array<char, 4096> buffer{};
  std::string text;
  while (true) {
    const ssize_t read_size = TEMP_FAILURE_RETRY(read(input_fd, buffer.data(), buffer.size()));
    if (read_size <= 0) {
      return text;
    }
    text.append(buffer.data(), static_cast<size_t>(read_size));
    if (text.size() > buffer.size()) {
      text.erase(0, text.size() - buffer.size());
    }
  }
}

[[noreturn]] void remove_directory_at_end_of_pipe(const std::string& path, int reader_fd, int writer_fd) {
  // Ctrl-C and a job's cancellation signal the whole process group or every process of the job.
  setsid();
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    std::signal(signal, SIG_IGN);
  }
  close(writer_fd);
  // A reader of the parent's output must not wait for this process.
  for (const int stream_fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream_fd != reader_fd) {
      close(stream_fd);
    }
  }
  read_stream_tail(reader_fd);
  // The tool is killed at the same time, and may create one more file.
  constexpr int k_attempt_count = 3;
  for (int attempt = 0; attempt < k_attempt_count; ++attempt) {
    std::error_code ignored_error;
    std::filesystem::remove_all(path, ignored_error);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  _exit(0);
}

} // namespace

ExternalToolResult run_external_tool(std::vector<std::string> command, const Environment& environment) {
  std::vector<std::string> variables = format_env_entries(environment);
  const std::vector<char*> argument_pointers = to_c_string_array(command);
  const std::vector<char*> variable_pointers = to_c_string_array(variables);
  std::array<int, 2> pipe_fds{};
  check_tool_syscall(pipe2(pipe_fds.data(), O_CLOEXEC) == 0, "pipe");
  const FileDescriptor reader(pipe_fds[0]);
  FileDescriptor writer(pipe_fds[1]);

  // Suspends other threads' output, such as a progress line, while the tool draws on the terminal.
  flockfile(stderr);
  const std::unique_ptr<FILE, void (*)(FILE*)> stderr_lock(stderr, [](FILE* stream) { funlockfile(stream); });
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const ChildStatusGuard status_guard;
  const pid_t parent_pid = getpid();
  const pid_t child_pid = fork();
  check_tool_syscall(child_pid >= 0, "fork");
  if (child_pid == 0) {
    execute_tool(argument_pointers.data(), variable_pointers.data(), is_terminal, writer.get(), parent_pid);
  }
  writer.close();
  std::string stderr_text = read_stream_tail(reader.get());
  int wait_status = 0;
  check_tool_syscall(TEMP_FAILURE_RETRY(waitpid(child_pid, &wait_status, 0)) >= 0, "waitpid");
  return {ExitStatus::decode_wait_status(wait_status), std::move(stderr_text)};
}

ToolOutputDirectory::ToolOutputDirectory() {
  try {
    m_directory = std::make_unique<TemporaryDirectory>();
  } catch (const std::exception& error) {
    throw Error("cannot create a temporary directory: {}; set TMPDIR to a writable directory", error.what());
  }
  std::array<int, 2> pipe_fds{};
  check_tool_syscall(pipe2(pipe_fds.data(), O_CLOEXEC) == 0, "pipe");
  const FileDescriptor reader(pipe_fds[0]);
  m_pipe_writer = std::make_unique<FileDescriptor>(pipe_fds[1]);
  m_watchdog_pid = fork();
  check_tool_syscall(m_watchdog_pid >= 0, "fork");
  if (m_watchdog_pid == 0) {
    remove_directory_at_end_of_pipe(get_path(), reader.get(), m_pipe_writer->get());
  }
}

ToolOutputDirectory::~ToolOutputDirectory() {
  m_directory.reset();
  kill(m_watchdog_pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(m_watchdog_pid, nullptr, 0));
}

} // namespace cuvet
