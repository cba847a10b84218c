#include "util/os/child_process.hpp"

#include "util/error.hpp"
#include "util/os/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <map>
#include <optional>
#include <system_error>

namespace cuvet {
namespace {

std::atomic<pid_t> forwarding_target_pid = 0;

// The terminal signals the whole process group, so the child has those signals already. That may not hold for SIGHUP.
void forward_signal(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const pid_t child_pid = forwarding_target_pid;
  const bool is_from_terminal =
      info->si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH);
  if (child_pid > 0 && !is_from_terminal && info->si_pid != child_pid) {
    kill(child_pid, signal);
  }
  errno = saved_errno;
}

/// Blocks the forwarded signals until set_target() provides the child.
class SignalForwarder {
public:
  SignalForwarder() {
    sigset_t blocked_signals;
    sigemptyset(&blocked_signals);
    for (const int signal :
         {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGABRT, SIGCONT, SIGWINCH, SIGCHLD}) {
      sigaddset(&blocked_signals, signal);
      m_previous_actions[signal] = {};
    }
    pthread_sigmask(SIG_BLOCK, &blocked_signals, &m_previous_mask);
    struct sigaction forwarding_action{};
    forwarding_action.sa_sigaction = forward_signal;
    forwarding_action.sa_flags = SA_SIGINFO;
    // If SIGCHLD were ignored, the kernel would discard the child's exit status.
    const struct sigaction default_action{};
    for (auto& [signal, previous_action] : m_previous_actions) {
      sigaction(signal, signal == SIGCHLD ? &default_action : &forwarding_action, &previous_action);
    }
  }
  SignalForwarder(const SignalForwarder&) = delete;
  SignalForwarder& operator=(const SignalForwarder&) = delete;
  ~SignalForwarder() {
    for (const auto& [signal, previous_action] : m_previous_actions) {
      sigaction(signal, &previous_action, nullptr);
    }
    set_target(0);
  }

  void set_target(pid_t child_pid) const {
    forwarding_target_pid = child_pid;
    pthread_sigmask(SIG_SETMASK, &m_previous_mask, nullptr);
  }

private:
  std::map<int, struct sigaction> m_previous_actions;
  sigset_t m_previous_mask{};
};

[[noreturn]] void throw_process_error(std::string_view operation) {
  throw Error("cannot {} a process: {}", operation, std::generic_category().message(errno));
}

} // namespace

ChildProcessResult run_child_process(std::vector<std::string> command, const Environment& environment,
                                     bool forward_signals) {
  std::vector<std::string> variables = format_env_entries(environment);
  const std::vector<char*> arguments = to_c_string_array(command);
  std::vector<char*> variable_pointers = to_c_string_array(variables);
  // If exec fails, the child writes errno to this pipe.
  std::array<int, 2> pipe_descriptors{};
  if (pipe2(pipe_descriptors.data(), O_CLOEXEC) != 0) {
    throw_process_error("start");
  }
  const FileDescriptor reader(pipe_descriptors[0]);
  FileDescriptor writer(pipe_descriptors[1]);
  std::optional<SignalForwarder> forwarder;
  if (forward_signals) {
    forwarder.emplace();
  }

  const pid_t child_pid = fork();
  if (child_pid < 0) {
    throw_process_error("start");
  }
  if (child_pid == 0) {
    forwarder.reset();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    environ = variable_pointers.data();
    execvp(arguments[0], arguments.data());
    const int exec_errno = errno;
    const bool is_reported = write(writer.get(), &exec_errno, sizeof exec_errno) > 0;
    // The exit codes of a shell for a command that is not found and one that is not executable.
    _exit(is_reported && exec_errno == ENOENT ? 127 : 126);
  }
  if (forwarder) {
    forwarder->set_target(child_pid);
  }
  writer.close();
  int exec_errno = 0;
  int wait_status = 0;
  const bool has_exec_failed = TEMP_FAILURE_RETRY(read(reader.get(), &exec_errno, sizeof exec_errno)) > 0;
  if (TEMP_FAILURE_RETRY(waitpid(child_pid, &wait_status, 0)) < 0) {
    throw_process_error("wait for");
  }
  return {ExitStatus::decode_wait_status(wait_status),
          has_exec_failed ? std::generic_category().message(exec_errno) : ""};
}

void reraise_signal(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

} // namespace cuvet
