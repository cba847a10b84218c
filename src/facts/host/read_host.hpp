#pragma once

#include "facts/host/host.hpp"
#include "util/fs/file_system.hpp"
#include "util/os/process.hpp"

namespace cuvet {

enum class HostDetailLevel : uint8_t {
  /// Only the facts that can prevent a program from running.
  runtime_only,
  /// Also toolkits, compilers and packages.
  full,
};

/// Reads /proc, /sys and /etc, so it works when the driver is broken. If those do not identify the GPUs and
/// `may_query_driver` is true, it runs nvidia-smi with a timeout; that is valid only for the local machine.
Host read_host(const FileSystem& files, const Environment& environment, HostDetailLevel detail_level,
               bool may_query_driver);

} // namespace cuvet
