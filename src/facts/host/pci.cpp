#include "facts/host/host_readers.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr uint64_t k_nvidia_pci_vendor_id = 0x10de;
constexpr uint64_t k_pci_display_class = 0x03;
constexpr uint64_t k_pci_other_bridge_class = 0x0680;
constexpr uint64_t k_first_nvswitch_device_id = 0x1ac0;

std::optional<uint64_t> read_sysfs_hex(const FileSystem& files, const std::string& path) {
  return parse_number(get_text_after(trim_whitespace(files.read_or_empty(path)), "0x"), 16);
}

// Returns nullopt if `device_path` is not an NVIDIA GPU. Audio functions, bridges and switches have the same vendor ID.
std::optional<int> read_nvidia_gpu_device_id(const FileSystem& files, const std::string& device_path) {
  if (read_sysfs_hex(files, device_path + "/vendor") != k_nvidia_pci_vendor_id ||
      read_sysfs_hex(files, device_path + "/class").value_or(0) >> 16 != k_pci_display_class) {
    return std::nullopt;
  }
  return static_cast<int>(read_sysfs_hex(files, device_path + "/device").value_or(0) & 0xffff);
}

// In a container, procfs lists only the GPUs that were passed to it, while sysfs lists those of the whole host.
std::vector<Gpu> read_procfs_gpus(const FileSystem& files) {
  const std::string directory = "/proc/driver/nvidia/gpus";
  std::vector<Gpu> gpus;
  for (const DirectoryEntry& entry : files.list_or_empty(directory)) {
    const std::string information = files.read_or_empty(join_path(directory, entry.name) + "/information");
    // The name and UUID are unknown until the driver has initialized the GPU.
    const std::string_view name = find_field_value(information, "Model");
    const std::string_view uuid = find_field_value(information, "GPU UUID");
    const auto minor = parse_number(find_field_value(information, "Device Minor"));
    const bool is_excluded = find_field_value(information, "GPU Excluded") == "Yes";
    gpus.push_back({.model = resolve_gpu_model(read_nvidia_gpu_device_id(files, "/sys/bus/pci/devices/" + entry.name),
                                               name == "Unknown" ? "" : name),
                    .bus_id = entry.name,
                    .uuid = std::string(contains(uuid, "?") ? "" : uuid),
                    .bound_driver = is_excluded ? "the driver's exclusion list" : "nvidia",
                    .is_listed_by_driver = true,
                    .minor_number = minor ? std::optional(static_cast<int>(*minor & 0xff)) : std::nullopt});
  }
  return gpus;
}

std::vector<Gpu> read_pci_gpus(const FileSystem& files, int& switch_count) {
  const std::string directory = "/sys/bus/pci/devices";
  std::vector<Gpu> gpus;
  for (const DirectoryEntry& entry : files.list_or_empty(directory)) {
    const std::string device_path = join_path(directory, entry.name);
    if (read_sysfs_hex(files, device_path + "/vendor") != k_nvidia_pci_vendor_id) {
      continue;
    }
    // Old NVIDIA chipsets also have bridges of this class, but with lower device IDs.
    if (read_sysfs_hex(files, device_path + "/class").value_or(0) >> 8 == k_pci_other_bridge_class) {
      if (read_sysfs_hex(files, device_path + "/device") >= k_first_nvswitch_device_id) {
        ++switch_count;
      }
    } else if (const auto device_id = read_nvidia_gpu_device_id(files, device_path)) {
      gpus.push_back(
          {.model = resolve_gpu_model(device_id, ""),
           .bus_id = entry.name,
           .bound_driver = std::string(get_file_name(files.read_symlink(device_path + "/driver").value_or("")))});
    }
  }
  return gpus;
}

} // namespace

void read_gpus(const FileSystem& files, HostDetailLevel detail_level, Host& host) {
  host.gpus = host.kernel_driver ? read_procfs_gpus(files) : std::vector<Gpu>();
  // Scanning the hundreds of PCI devices of a server is slow, and adds nothing if the driver lists exactly one GPU.
  if (detail_level == HostDetailLevel::runtime_only && host.gpus.size() == 1) {
    return;
  }
  const bool is_limited_by_container = host.is_container && !host.gpus.empty();
  for (const Gpu& gpu : read_pci_gpus(files, host.fabric.switch_count)) {
    const bool is_known = std::ranges::find(host.gpus, gpu.bus_id, &Gpu::bus_id) != host.gpus.end();
    if (!is_limited_by_container && !is_known) {
      host.gpus.push_back(gpu);
    }
  }
  std::ranges::sort(host.gpus, {}, &Gpu::bus_id);
}

void query_nvidia_smi_if_needed(const FileSystem& files, Host& host) {
  const bool is_driver_running =
      host.platform == HostPlatform::wsl || (host.platform == HostPlatform::linux_pc && files.exists("/dev/nvidiactl"));
  const bool are_gpus_identified =
      host.kernel_driver && std::ranges::any_of(host.gpus, [](const Gpu& gpu) { return gpu.model.arch.has_value(); }) &&
      std::ranges::all_of(host.gpus, [](const Gpu& gpu) { return gpu.model.arch || !gpu.is_listed_by_driver; });
  if (!is_driver_running || are_gpus_identified) {
    return;
  }
  constexpr std::array k_nvidia_smi_paths = {"/usr/lib/wsl/lib/nvidia-smi", "/usr/bin/nvidia-smi",
                                             "/usr/local/nvidia/bin/nvidia-smi"};
  const auto* program_path = find_first(k_nvidia_smi_paths, [&](const char* path) { return files.exists(path); });
  if (program_path == nullptr) {
    return;
  }

  const std::string csv_output =
      try_capture_stdout(
          {*program_path, "--query-gpu=compute_cap,driver_version,uuid,pci.bus_id,name", "--format=csv,noheader"},
          std::chrono::seconds(10))
          .value_or("");
  std::vector<Gpu> gpus;
  for (const std::string_view line : split_nonempty(csv_output, "\n")) {
    const auto fields = split_string(line, ",");
    const auto compute_capability = Version::parse(trim_whitespace(fields[0]));
    const auto driver_version = fields.size() >= 5 ? Version::parse(trim_whitespace(fields[1])) : std::nullopt;
    if (compute_capability && driver_version) {
      GpuModel model = resolve_gpu_model(std::nullopt, trim_whitespace(fields[4]));
      model.arch = Arch::convert_capability(*compute_capability);
      gpus.push_back({.model = model,
                      .bus_id = std::string(trim_whitespace(fields[3])),
                      .uuid = std::string(trim_whitespace(fields[2])),
                      .bound_driver = "nvidia",
                      .is_listed_by_driver = true});
      host.kernel_driver = Driver::make_for_version(*driver_version);
    }
  }
  if (!gpus.empty()) {
    host.gpus = std::move(gpus);
  }
}

} // namespace cuvet
