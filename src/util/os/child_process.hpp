#pragma once

#include "util/os/process.hpp"

#include <string>
#include <vector>

namespace cuvet {

struct ChildProcessResult {
  ExitStatus exit_status;
  /// Empty if the command was started.
  std::string spawn_error;
};

/// Runs `command` with this process's standard streams and no timeout. The child is killed if the calling thread exits.
/// With `forward_signals`, the signals that this process receives are sent to the child.
ChildProcessResult run_child_process(std::vector<std::string> command, const Environment& environment,
                                     bool forward_signals);

/// Terminates this process with `signal`, but without a core dump, which could be mistaken for the child's.
void reraise_signal(int signal);

} // namespace cuvet
