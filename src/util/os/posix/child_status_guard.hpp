#pragma once

#include <sys/wait.h>

#include <csignal>
#include <cstddef>
#include <mutex>
#include <optional>

namespace cuvet {

/// While SIGCHLD is ignored, the kernel discards the exit status of child processes. Such a disposition is suspended
/// for as long as any instance exists; any other disposition is left unchanged.
class ChildStatusGuard {
public:
  ChildStatusGuard() {
    const std::lock_guard lock(s_mutex);
    ++s_instance_count;
    struct sigaction action{};
    sigaction(SIGCHLD, nullptr, &action);
    if (action.sa_handler != SIG_IGN && (action.sa_flags & SA_NOCLDWAIT) == 0) {
      return;
    }
    s_suspended_action = action;
    action.sa_flags &= ~SA_NOCLDWAIT;
    if (action.sa_handler == SIG_IGN) {
      action.sa_handler = SIG_DFL;
    }
    sigaction(SIGCHLD, &action, nullptr);
  }
  ChildStatusGuard(const ChildStatusGuard&) = delete;
  ChildStatusGuard& operator=(const ChildStatusGuard&) = delete;
  ~ChildStatusGuard() {
    const std::lock_guard lock(s_mutex);
    --s_instance_count;
    if (s_instance_count > 0 || !s_suspended_action) {
      return;
    }
    sigaction(SIGCHLD, &*s_suspended_action, nullptr);
    s_suspended_action.reset();
    // Reap the application's children that exited meanwhile, as the kernel would have.
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }

private:
  static inline std::mutex s_mutex;
  static inline size_t s_instance_count = 0;
  static inline std::optional<struct sigaction> s_suspended_action;
};

} // namespace cuvet
