#include "facts/host/read_host.hpp"

#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// "# R36 (release), REVISION: 4.3, GCID: ..."
void read_jetson_host(const FileSystem& files, const GpuModel& model, Host& host) {
  host.platform = HostPlatform::jetson;
  host.gpus = {{.model = model, .is_listed_by_driver = true}};
  const std::string release = files.read_or_empty("/etc/nv_tegra_release");
  const auto major = Version::parse_prefix(get_text_after(release, "# R"));
  const auto revision = Version::parse_prefix(get_text_after(release, "REVISION: "));
  if (!major || !revision) {
    return;
  }
  if (const auto cuda = find_jetson_cuda_version({major->get_major(), revision->get_major()})) {
    host.kernel_driver = Driver::make_for_cuda(*cuda);
  }
}

std::vector<std::string> read_distribution_ids(const FileSystem& files) {
  const std::string release =
      files.read_or_empty(files.exists("/etc/os-release") ? "/etc/os-release" : "/usr/lib/os-release");
  std::vector<std::string> ids;
  for (const std::string_view key : {"ID", "ID_LIKE"}) {
    for (const std::string_view id : split_nonempty(find_field_value(release, key))) {
      ids.emplace_back(id);
    }
  }
  return ids;
}

// /dev/dxg exists for any GPU vendor. Only NVIDIA's Windows driver installs these files, and none identifies the model.
void read_wsl_host(const FileSystem& files, Host& host) {
  host.platform = HostPlatform::wsl;
  for (const char* pattern : {"/usr/lib/wsl/lib/libcuda*", "/usr/lib/wsl/lib/libnvidia*", "/usr/lib/wsl/drivers/nv*"}) {
    if (!files.expand_glob(pattern).empty() ||
        (host.is_container && !files.expand_glob("/usr/lib/x86_64-linux-gnu/libnvidia-ml*").empty())) {
      host.gpus = {{.model = {"the GPU that Windows provides"}}};
    }
  }
}

} // namespace

bool Host::is_device_node_missing(std::string_view path) const {
  return std::ranges::any_of(device_nodes, [&](const DeviceNode& node) {
    return node.path == path && node.state == DeviceNodeState::missing;
  });
}

Host read_host(const FileSystem& files, const Environment& environment, HostDetailLevel detail_level,
               bool may_query_driver) {
  const bool is_docker_or_podman = files.exists("/.dockerenv") || files.exists("/run/.containerenv");
  Host host{.is_container = is_docker_or_podman || files.exists("/dev/lxd") || files.exists("/run/systemd/container") ||
                            files.exists("/.singularity.d") || files.exists("/var/run/secrets/kubernetes.io"),
            .distribution_ids = read_distribution_ids(files)};
  if (const auto jetson_model = find_jetson_model(files.read_or_empty("/proc/device-tree/compatible"))) {
    read_jetson_host(files, *jetson_model, host);
  } else if (files.exists("/dev/dxg")) {
    // systemd counts WSL itself as a container.
    host.is_container = is_docker_or_podman;
    read_wsl_host(files, host);
  } else {
    read_kernel_state(files, host);
    read_gpus(files, detail_level, host);
    read_device_nodes(files, host);
    read_fabric_manager(files, host.fabric);
  }
  if (may_query_driver) {
    query_nvidia_smi_if_needed(files, host);
  }
  host.installers.has_runfile = files.exists("/usr/bin/nvidia-uninstall") || files.exists("/var/lib/nvidia/log");
  if (detail_level == HostDetailLevel::full) {
    read_driver_packages(files, host);
    host.tools = read_host_tools(files, environment);
  }
  return host;
}

} // namespace cuvet
