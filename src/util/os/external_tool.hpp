#pragma once

#include "util/os/atomic_write.hpp"
#include "util/os/file_descriptor.hpp"
#include "util/os/process.hpp"

#include <memory>

namespace cuvet {

struct ExternalToolResult {
  ExitStatus exit_status;
  /// The last 4 KiB of its standard error.
  std::string stderr_text;
};

/// Runs `command` with empty input and no timeout. `command[0]` is a path. Its standard output goes to this process's
/// standard error if that is a terminal, and is otherwise discarded. It is killed if the calling thread exits.
/// Throws Error if no process can be created.
ExternalToolResult run_external_tool(std::vector<std::string> command, const Environment& environment);

/// A temporary directory for an external tool, which cannot write to an unlinked file. A watchdog process removes the
/// directory if this process ends without running the destructor, even by SIGKILL.
class ToolOutputDirectory {
public:
  /// Throws Error.
  ToolOutputDirectory();
  ToolOutputDirectory(const ToolOutputDirectory&) = delete;
  ToolOutputDirectory& operator=(const ToolOutputDirectory&) = delete;
  ~ToolOutputDirectory();

  const std::string& get_path() const { return m_directory->get_path(); }

private:
  std::unique_ptr<TemporaryDirectory> m_directory;
  /// The watchdog waits for the end of this pipe.
  std::unique_ptr<FileDescriptor> m_pipe_writer;
  int m_watchdog_pid = 0;
};

} // namespace cuvet
