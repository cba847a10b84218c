#include "analysis/build/toolkit_command.hpp"

#include "analysis/build/build_machine.hpp"
#include "analysis/build/flag_rules.hpp"
#include "cuda/cuda_version.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "facts/toolkit/toolkit_switch.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::vector<ToolkitInstallation> read_requested_toolkits(const FileSystem& files, const Environment& environment,
                                                         const ToolkitRequest& request) {
  for (const std::string& directory : request.search) {
    if (!files.exists(directory)) {
      throw Error("{}: no such directory", directory);
    }
  }
  // After a switch, the previous toolkit may be only in the saved variables.
  Environment search_environment = restore_original_environment(files, environment);
  search_environment["PATH"] = get_program_search_path(environment) + ":" + get_program_search_path(search_environment);
  return read_toolkit_installations(files, search_environment, request.search);
}

void check_default_compiler(const project::BuildMachine& machine, const ToolkitInstallation& toolkit,
                            ListedToolkit& listing) {
  const std::string path =
      find_default_host_compiler(machine.get_files(), &toolkit, get_program_search_path(machine.get_environment()));
  const auto compiler = path.empty() ? std::nullopt : machine.find_compiler_at(path);
  if (!compiler) {
    return;
  }
  const CompilerLimits& limits = toolkit.details.compiler_limits;
  listing.suits_compiler = is_compiler_compatible(*compiler, limits, toolkit.version);
  if (!*listing.suits_compiler) {
    const HostCompiler* alternative = find_compatible_compiler(machine.get_compilers(), limits, toolkit.version);
    listing.remarks.push_back(
        format("it rejects {}{}", compiler->format_name(),
               alternative != nullptr ? "; use -ccbin " + quote_shell_argument(alternative->path) : ""));
  }
  const auto is_glibc_conflict = [&](const HostIncompatibility& incompatibility) {
    return incompatibility.component == HostComponent::glibc &&
           has_unpatched_incompatibility(machine.get_files(), incompatibility, *compiler, toolkit.version, &toolkit);
  };
  if (std::ranges::any_of(get_host_incompatibilities(), is_glibc_conflict)) {
    listing.suits_compiler = false;
    listing.remarks.push_back(format("it does not compile against glibc {}", compiler->glibc_version->str()));
  }
}

ListedToolkit make_toolkit_listing(const project::BuildMachine& machine, const ToolkitInstallation& toolkit,
                                   const std::string& active_root) {
  ListedToolkit listing{toolkit.full_version.str(), toolkit.path, std::string(to_string(toolkit.layout)),
                        toolkit.path == active_root};
  for (const ComponentKind kind : toolkit.list_missing_components()) {
    listing.faults.push_back(format("no {}", to_string(kind)));
  }
  for (const ToolkitComponent& component : toolkit.list_mismatched_components()) {
    listing.faults.push_back(format("{} of {}", to_string(component.kind), component.version->str()));
  }
  for (const project::TargetGpu& target : machine.get_facts().targets) {
    const std::string incompatibility = project::describe_toolkit_incompatibility(target, toolkit.version);
    listing.suits_driver = listing.suits_driver.value_or(true) && incompatibility.empty();
    if (!incompatibility.empty()) {
      append_unique(listing.remarks, incompatibility);
    }
  }
  if (toolkit.has_nvcc) {
    check_default_compiler(machine, toolkit, listing);
  }
  return listing;
}

// `name` is a directory or a version.
ToolkitInstallation resolve_toolkit_name(const FileSystem& files, const Environment& environment,
                                         const ToolkitRequest& request, const std::string& name) {
  if (contains(name, "/") && files.exists(name)) {
    auto toolkit = read_toolkit_installation(files, name);
    if (!toolkit) {
      throw Error("{} contains no CUDA toolkit", name);
    }
    return std::move(*toolkit);
  }
  const auto toolkits = read_requested_toolkits(files, environment, request);
  if (const ToolkitInstallation* toolkit = select_toolkit_installation(toolkits, parse_cuda_version(name))) {
    return *toolkit;
  }
  std::vector<std::string> versions;
  for (const ToolkitInstallation& toolkit : toolkits) {
    if (toolkit.has_nvcc) {
      append_unique(versions, toolkit.version.str());
    }
  }
  throw Error("found no CUDA {}{}; give its directory, or --search DIR", name,
              versions.empty() ? "" : ", only " + format_list(versions));
}

ToolkitSwitch compare_environments(const Environment& old_environment, const Environment& new_environment) {
  ToolkitSwitch result;
  for (const auto& [name, value] : old_environment) {
    if (!new_environment.contains(name)) {
      result.changes[name] = std::nullopt;
    }
  }
  for (const auto& [name, value] : new_environment) {
    const std::string* old_value = find_env_variable(old_environment, name);
    if (old_value == nullptr || *old_value != value) {
      result.changes[name] = value;
    }
  }
  return result;
}

Environment make_local_environment(const ToolkitRequest& request) {
  return make_request_environment({.root = request.on.root, .variables = request.on.variables});
}

} // namespace

ToolkitReport run_toolkit_list(const ToolkitRequest& request) {
  const project::BuildMachine machine(request.on);
  const Environment& environment = machine.get_environment();
  const std::string active_root = find_active_toolkit_root(machine.get_files(), get_program_search_path(environment));
  ToolkitReport report{.findings = machine.get_snapshot_errors()};
  for (const ToolkitInstallation& toolkit : read_requested_toolkits(machine.get_files(), environment, request)) {
    report.toolkits.push_back(make_toolkit_listing(machine, toolkit, active_root));
  }
  return report;
}

ToolkitSwitch run_toolkit_switch(const ToolkitRequest& request, const std::optional<std::string>& name) {
  const AnalysisContext context(request.on.root);
  const FileSystem& files = context.get_file_system();
  const Environment old_environment = make_local_environment(request);
  if (!name) {
    return compare_environments(old_environment, restore_original_environment(files, old_environment));
  }
  const ToolkitInstallation toolkit = resolve_toolkit_name(files, old_environment, request, *name);
  if (!toolkit.has_nvcc) {
    throw Error("CUDA {} in {} has no nvcc, so there is nothing to switch to", toolkit.full_version.str(),
                toolkit.path);
  }
  const Environment new_environment = apply_toolkit_switch(files, old_environment, toolkit, request.library_path);
  ToolkitSwitch result = compare_environments(old_environment, new_environment);
  if (const std::string* library_path = find_env_variable(new_environment, "LD_LIBRARY_PATH")) {
    for (const std::string& entry : find_other_toolkit_entries(files, *library_path, toolkit)) {
      result.warnings.push_back(
          format("LD_LIBRARY_PATH still has {}, of another toolkit; --library-path replaces it", entry));
    }
  }
  return result;
}

std::vector<Modulefile> run_modulefiles(const ToolkitRequest& request) {
  const AnalysisContext context(request.on.root);
  const auto toolkits = read_requested_toolkits(context.get_file_system(), make_local_environment(request), request);
  std::vector<Modulefile> modulefiles;
  std::map<std::string, int> name_counts;
  for (const ToolkitInstallation& toolkit : toolkits) {
    if (!toolkit.has_nvcc || contains(toolkit.path, ":")) {
      continue;
    }
    // Only the toolkit that `toolkit env` selects for this version has no suffix.
    std::string name = toolkit.version.str();
    if (select_toolkit_installation(toolkits, toolkit.version) != &toolkit) {
      name += "-" + replace_all(to_lowercase(to_string(toolkit.layout)), " ", "-");
    }
    if (const int count = ++name_counts[name]; count > 1) {
      name += std::to_string(count);
    }
    append_all(modulefiles, generate_modulefiles(toolkit, name, request.library_path));
  }
  if (modulefiles.empty()) {
    throw Error("found no toolkit with an nvcc; give --search DIR");
  }
  return modulefiles;
}

} // namespace cuvet
