#include "analysis/live/runtime_discovery.hpp"

#include "analysis/live/embedded_helpers.hpp"
#include "facts/host/read_host.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr std::string_view k_runtime_soname_prefix = "libcudart.so.";

std::vector<std::string> collect_runtime_candidates(AnalysisContext& context, const Environment& environment) {
  const FileSystem& files = context.get_file_system();
  std::vector<std::string> paths;
  const auto add_directory = [&](std::string_view directory) {
    for (const DirectoryEntry& entry : files.list_or_empty(std::string(directory))) {
      if (entry.name.starts_with(k_runtime_soname_prefix)) {
        paths.push_back(join_path(directory, entry.name));
      }
    }
  };
  const auto add_toolkit = [&](const ToolkitInstallation& toolkit) {
    add_directory(join_path(toolkit.path, "lib64"));
    add_directory(join_path(toolkit.path, "lib"));
  };

  if (const std::string* search_path = find_env_variable(environment, "LD_LIBRARY_PATH")) {
    for (const std::string_view directory : split_nonempty(*search_path, ":;")) {
      add_directory(directory);
    }
  }
  const HostTools tools = read_host(files, environment, HostDetailLevel::full, /*may_query_driver=*/false).tools;
  if (const ToolkitInstallation* active_toolkit = find_toolkit_on_path(tools)) {
    add_toolkit(*active_toolkit);
  }
  const BinaryPlatform native = detect_native_platform(files);
  for (const BinaryPlatform platform : {native, find_32bit_platform(native).value_or(native)}) {
    SystemLoader& loader = context.get_system_loaders().get(get_default_interpreter(platform), platform);
    for (const std::string& name : loader.list_cached_names()) {
      if (name.starts_with(k_runtime_soname_prefix)) {
        append_all(paths, loader.find_cached_paths(name));
      }
    }
  }
  for (const ToolkitInstallation& toolkit : tools.toolkits) {
    add_toolkit(toolkit);
  }
  return paths;
}

} // namespace

std::string find_runtime_probe_error(AnalysisContext& context, const std::string& path) {
  const Binary& binary = context.get_binary_cache().read(path);
  if (!binary.parse_error.empty()) {
    return binary.parse_error;
  }
  if (!binary.has_role(LibraryRole::runtime)) {
    return "it is not a libcudart";
  }
  const BinaryPlatform native = detect_native_platform(context.get_file_system());
  if ((binary.platform != native && binary.platform != find_32bit_platform(native)) ||
      !context.get_file_system().exists(get_default_interpreter(binary.platform))) {
    return format("this machine cannot run {} programs", binary.platform.to_string());
  }
  if (get_runtime_probe_binary(binary.platform.bitness).empty()) {
    return "this cuvet was built without its 32-bit probe";
  }
  return {};
}

std::vector<std::string> find_probeable_runtimes(AnalysisContext& context, const Environment& environment) {
  std::vector<std::string> runtime_paths;
  std::vector<int> covered_bitnesses;
  for (const std::string& path : collect_runtime_candidates(context, environment)) {
    const int bitness = context.get_binary_cache().read(path).platform.bitness;
    if (!contains_value(covered_bitnesses, bitness) && find_runtime_probe_error(context, path).empty()) {
      covered_bitnesses.push_back(bitness);
      runtime_paths.push_back(path);
    }
  }
  return runtime_paths;
}

} // namespace cuvet
