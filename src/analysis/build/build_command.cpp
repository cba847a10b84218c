#include "build_command.hpp"

#include "analysis/build/check_build.hpp"
#include "analysis/build/toolkit_selection.hpp"
#include "cuda/cuda_version.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"

namespace cuvet {

BuildReport run_build(const BuildRequest& request) {
  project::BuildMachine machine(request.on);
  const auto requested_version = request.cuda.empty() ? std::nullopt : std::optional(parse_cuda_version(request.cuda));
  const auto find_toolkit = [&](const std::string& nvcc_path) {
    const project::CompileCommand command{.build_system = project::BuildSystem::cmake,
                                          .directory = ".",
                                          .program = project::TrackedString(nvcc_path),
                                          .search_path = get_program_search_path(machine.get_environment())};
    const project::ToolkitSelection toolkit = select_command_toolkit(machine, command, requested_version);
    return project::ToolkitLookupResult{toolkit.version,
                                        toolkit.installation != nullptr ? toolkit.installation->path : ""};
  };
  const project::ReadOptions options{.environment = machine.get_environment(),
                                     .definitions = {request.definitions.begin(), request.definitions.end()},
                                     .find_toolkit = find_toolkit,
                                     .find_torch = [&] { return machine.find_torch(); },
                                     .has_gpu = machine.get_facts().has_local_gpu};
  const project::Project parsed_project = request.command.empty()
                                              ? read_project(machine.get_files(), request.path, options)
                                              : read_command_line(machine.get_files(), request.command, options);

  BuildReport report = check_build(parsed_project, machine, requested_version);
  report.path = request.command.empty() ? request.path : "the command";
  for (const project::TargetGpu& target : machine.get_facts().targets) {
    report.targets.push_back(target.label);
  }
  append_all(report.findings, machine.get_snapshot_errors());
  return report;
}

} // namespace cuvet
