#pragma once

// The steps of read_host.

#include "facts/host/read_host.hpp"

namespace cuvet {

/// Also counts the NVSwitches. Requires `host.kernel_driver`.
void read_gpus(const FileSystem& files, HostDetailLevel detail_level, Host& host);
void query_nvidia_smi_if_needed(const FileSystem& files, Host& host);
void read_kernel_state(const FileSystem& files, Host& host);
/// In a container, also removes the GPUs that were not passed to it from `host.gpus`.
void read_device_nodes(const FileSystem& files, Host& host);
void read_fabric_manager(const FileSystem& files, NvSwitchFabric& fabric);
void read_driver_packages(const FileSystem& files, Host& host);
HostTools read_host_tools(const FileSystem& files, const Environment& environment);

} // namespace cuvet
