#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <initializer_list>

namespace cuvet {
namespace {

constexpr int k_nvidiactl_minor_number = 255;

// /proc/devices has lines such as "195 nvidia". The major of nvidia-uvm changes from boot to boot.
std::optional<uint64_t> find_device_major_number(std::string_view proc_devices,
                                                 std::initializer_list<std::string_view> driver_names) {
  for (const std::string_view line : split_string(proc_devices, "\n")) {
    if (const auto fields = split_nonempty(line); fields.size() == 2 && contains_value(driver_names, fields[1])) {
      return parse_number(fields[0]);
    }
  }
  return std::nullopt;
}

DeviceNode read_device_node(const FileSystem& files, const std::string& path, std::optional<uint64_t> major,
                            int minor) {
  const auto status = files.get_status(path);
  if (!status) {
    return {path, DeviceNodeState::missing};
  }
  // Docker creates a directory if the source of a bind mount does not exist.
  const auto device_numbers = status->device_numbers;
  if (status->type == FileType::directory ||
      (device_numbers && major && *device_numbers != std::pair(static_cast<int>(*major), minor))) {
    return {path, DeviceNodeState::wrong_device_numbers};
  }
  return {path, files.can_access(path, AccessMode::read_write) ? DeviceNodeState::usable
                                                               : DeviceNodeState::permission_denied};
}

bool is_fabric_manager_running(const FileSystem& files) {
  // The kernel truncates a process name to 15 characters.
  return std::ranges::any_of(files.list_or_empty("/proc"), [&](const DirectoryEntry& entry) {
    return is_digit(entry.name[0]) &&
           files.read_or_empty("/proc/" + entry.name + "/comm").starts_with("nv-fabricmanage");
  });
}

} // namespace

void read_device_nodes(const FileSystem& files, Host& host) {
  // A copy of a machine's files may omit /dev.
  if (host.gpus.empty() ||
      (!host.is_container && !files.exists("/dev/null") && files.expand_glob("/dev/nvidia*").empty())) {
    return;
  }
  const std::string proc_devices = files.read_or_empty("/proc/devices");
  const auto major = find_device_major_number(proc_devices, {"nvidia", "nvidiactl", "nvidia-frontend"});
  host.device_nodes = {
      read_device_node(files, "/dev/nvidiactl", major, k_nvidiactl_minor_number),
      read_device_node(files, "/dev/nvidia-uvm", find_device_major_number(proc_devices, {"nvidia-uvm"}), 0)};

  const auto is_node_missing = [&](const Gpu& gpu) {
    return gpu.minor_number && !files.exists(format("/dev/nvidia{}", *gpu.minor_number));
  };
  if (host.is_container && !std::ranges::all_of(host.gpus, is_node_missing)) {
    std::erase_if(host.gpus, is_node_missing);
  }
  for (const Gpu& gpu : host.gpus) {
    if (gpu.minor_number && gpu.bound_driver == "nvidia") {
      host.device_nodes.push_back(
          read_device_node(files, format("/dev/nvidia{}", *gpu.minor_number), major, *gpu.minor_number));
    }
  }
}

void read_fabric_manager(const FileSystem& files, NvSwitchFabric& fabric) {
  if (fabric.switch_count == 0) {
    return;
  }
  // If NVLink is disabled, CUDA does not wait for the switches.
  if (find_field_value(files.read_or_empty("/proc/driver/nvidia/params"), "NvLinkDisable") == "1") {
    fabric.switch_count = 0;
  } else if (is_fabric_manager_running(files)) {
    fabric.manager_state = ServiceState::running;
  } else if (files.exists("/usr/bin/nv-fabricmanager")) {
    const bool are_other_processes_hidden = files.exists("/proc/self") && !files.exists("/proc/1");
    fabric.manager_state = are_other_processes_hidden ? ServiceState::unknown : ServiceState::stopped;
  }
}

} // namespace cuvet
