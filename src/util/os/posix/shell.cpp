#include "util/os/shell.hpp"

#include "util/format.hpp"
#include "util/os/process.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace cuvet {

std::string detect_parent_shell() {
  std::error_code ignored;
  std::string parent_name = std::filesystem::read_symlink(format("/proc/{}/exe", getppid()), ignored).filename();
  const char* login_shell = std::getenv("SHELL");
  return parent_name.ends_with("sh") || login_shell == nullptr ? parent_name
                                                               : std::filesystem::path(login_shell).filename().string();
}

int replace_process(std::vector<std::string> command,
                    const std::map<std::string, std::optional<std::string>>& env_changes) {
  for (const auto& [name, value] : env_changes) {
    if (value) {
      setenv(name.c_str(), value->c_str(), 1);
    } else {
      unsetenv(name.c_str());
    }
  }
  const std::vector<char*> arguments = to_c_string_array(command);
  execvp(arguments[0], arguments.data());
  return errno;
}

} // namespace cuvet
