#pragma once

#include "cuda/driver.hpp"
#include "facts/host/host.hpp"
#include "facts/loader/link_map.hpp"

#include <optional>

namespace cuvet {

enum class LibcudaState : uint8_t {
  /// Same version as the kernel module, or assumed to be.
  matched,
  /// Newer than the kernel module, and compatible with it.
  forward_compatible,
  /// Not found, or not loadable.
  missing,
  stub,
  /// Incompatible with the kernel module.
  mismatched,
  /// Compatible with the kernel module, but forward compatibility is not supported on this GPU.
  unsupported_gpu,
  /// Compatibility with the kernel module cannot be determined.
  unknown,
};

/// The libcuda that a process loads, and its compatibility with the kernel module.
struct Libcuda {
  LibcudaState state = LibcudaState::matched;
  /// Null if a matching libcuda is assumed.
  const LibraryLookup* lookup = nullptr;
  const Binary* binary = nullptr;
  /// The driver version read from the file.
  std::optional<Driver> driver;

  bool is_usable() const {
    return state == LibcudaState::matched || state == LibcudaState::forward_compatible ||
           state == LibcudaState::unknown;
  }
};

Libcuda find_libcuda(const LinkMap& link_map, const Host& host, const GpuModel& gpu);
/// Whether `libcuda` is in a toolkit's stubs or compat directory, where installing a driver does not replace it.
bool is_toolkit_libcuda(const Libcuda& libcuda);

} // namespace cuvet
