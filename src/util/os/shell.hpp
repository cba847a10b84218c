#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The name of the parent process if it is a shell, otherwise of $SHELL.
std::string detect_parent_shell();
/// Applies `env_changes` (nullopt unsets a variable), then executes `command`, searching the updated PATH. Returns only
/// on failure, with errno.
int replace_process(std::vector<std::string> command,
                    const std::map<std::string, std::optional<std::string>>& env_changes);

} // namespace cuvet
