#pragma once

#include "cuda/cpu_arch.hpp"
#include "cuda/driver.hpp"
#include "cuda/gpu.hpp"
#include "facts/toolkit/installation.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct Gpu {
  GpuModel model;
  std::string bus_id;
  std::string uuid;
  /// The kernel driver that is bound to the device; empty for none.
  std::string bound_driver;
  /// The NVIDIA driver lists the GPU, in /proc/driver/nvidia/gpus or through nvidia-smi.
  bool is_listed_by_driver = false;
  /// The N of /dev/nvidiaN.
  std::optional<int> minor_number;

  bool is_initialized_by_driver() const { return is_listed_by_driver && bound_driver == "nvidia"; }
  bool is_bound_to_other_driver() const { return !bound_driver.empty() && bound_driver != "nvidia"; }
};

enum class HostPlatform : uint8_t { linux_pc, wsl, jetson };

/// NVIDIA's kernel module, as installed for the running kernel.
struct KernelModuleFile {
  /// Empty if the module is not installed.
  std::string path;
  std::optional<Version> version;
  KernelModuleFlavor flavour = KernelModuleFlavor::unknown;
  /// The initrd is older than the module, so it may contain the previous version.
  bool is_newer_than_initrd = false;
};

/// The state that determines whether the NVIDIA module can be built and loaded.
struct LinuxKernel {
  std::string release;
  KernelModuleFlavor loaded_flavour = KernelModuleFlavor::unknown;
  KernelModuleFile module_file;
  /// Modules that are built for other kernels, and module source directories.
  std::vector<std::string> other_module_paths;
  bool has_headers = false;
  bool has_secure_boot = false;
  /// The file that blacklists the module.
  std::string blacklist_path;
  /// libcuda runs nvidia-modprobe to load modules and create device nodes for unprivileged users.
  bool has_nvidia_modprobe = false;
};

enum class DeviceNodeState : uint8_t { usable, missing, wrong_device_numbers, permission_denied };

struct DeviceNode {
  std::string path;
  DeviceNodeState state = DeviceNodeState::usable;
};

enum class ServiceState : uint8_t { not_installed, stopped, running, unknown };

struct NvSwitchFabric {
  int switch_count = 0;
  ServiceState manager_state = ServiceState::not_installed;
  std::optional<Version> manager_version;
};

/// How the driver was installed.
struct DriverInstallers {
  bool has_runfile = false;
  std::vector<std::string> packages;
};

struct HostTools {
  std::vector<ToolkitInstallation> toolkits;
  std::optional<Version> gcc_version;
  /// The value of CUDA_HOME, if that directory has no toolkit.
  std::string invalid_cuda_home;
};

/// The toolkit of the first nvcc on PATH, or null.
const ToolkitInstallation* find_toolkit_on_path(const HostTools& tools);

/// The machine that a program is evaluated against.
struct Host {
  /// Created from a --target specification: the driver is assumed to work, and no files are available.
  bool is_synthetic = false;
  /// The specification has no driver version, so `kernel_driver` is the newest that supports the GPU.
  bool is_driver_assumed = false;
  /// Synthetic, or read from a snapshot.
  bool is_remote = false;
  /// One of the architectures that a generation's name stands for. It applies only to files for its `cpu`.
  bool is_generation_member = false;
  /// nullopt if the CPU is not specified, and is then assumed to match the file.
  std::optional<CpuArch> cpu = {};

  HostPlatform platform = HostPlatform::linux_pc;
  bool is_container = false;
  /// ID and ID_LIKE from os-release.
  std::vector<std::string> distribution_ids;
  /// In PCI bus order.
  std::vector<Gpu> gpus;
  /// The loaded kernel-mode driver.
  std::optional<Driver> kernel_driver;
  LinuxKernel kernel;
  /// The device nodes that CUDA needs on this machine.
  std::vector<DeviceNode> device_nodes;
  NvSwitchFabric fabric;
  DriverInstallers installers;
  HostTools tools;
  /// The value of --expect-gpus.
  size_t expected_gpu_count = 0;

  bool is_device_node_missing(std::string_view path) const;
};

} // namespace cuvet
