#include "facts/host/host_readers.hpp"
#include "facts/toolkit/host_compiler.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {

const ToolkitInstallation* find_toolkit_on_path(const HostTools& tools) {
  return find_first(tools.toolkits,
                    [](const ToolkitInstallation& toolkit) { return toolkit.is_referenced_by("PATH"); });
}

HostTools read_host_tools(const FileSystem& files, const Environment& environment) {
  HostTools tools{.toolkits = discover_toolkits(files, environment)};
  const std::string* cuda_home = find_env_variable(environment, "CUDA_HOME");
  const auto is_cuda_home = [](const ToolkitInstallation& toolkit) { return toolkit.is_referenced_by("CUDA_HOME"); };
  if (cuda_home != nullptr && std::ranges::none_of(tools.toolkits, is_cuda_home)) {
    tools.invalid_cuda_home = trim_whitespace(*cuda_home);
  }
  const std::string gcc_path = find_program(files, get_program_search_path(environment), "gcc");
  if (!gcc_path.empty()) {
    tools.gcc_version = detect_compiler_version(files, gcc_path);
  }
  return tools;
}

} // namespace cuvet
