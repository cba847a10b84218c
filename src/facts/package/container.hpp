#pragma once

// Models the NVIDIA Container Toolkit: it mounts the host's driver files in the default library directory, may put the
// image's forward-compatibility directory first, and runs ldconfig. See the hooks cudacompat and update-ldcache in
// github.com/NVIDIA/nvidia-container-toolkit.

#include "cuda/driver.hpp"
#include "facts/binary/binary_cache.hpp"
#include "facts/loader/library_search.hpp"
#include "facts/package/container_image.hpp"
#include "facts/package/entry_point.hpp"

namespace cuvet {

struct Container {
  std::string name;
  ContainerImageConfig config;
  /// The first argument of the command, and the path that it resolves to (empty if it is not found).
  std::string entry_point_name;
  std::string entry_point_path;
  /// Set if the file at `entry_point_path` cannot be executed.
  std::optional<EntryPointError> entry_point_error;
  /// The programs named in the remaining arguments, such as those that a shell or `env` entry point starts.
  std::vector<std::string> launched_program_paths;

  std::string driver_directory;
  /// From ld.so.conf, in order.
  std::vector<LibraryCandidate> ld_cache_directories;
  /// The libcuda in /usr/local/cuda/compat, if there is exactly one.
  const Binary* compat_libcuda = nullptr;

  static Container read(BinaryCache& binaries, std::string name, ContainerImageConfig image_config);

  bool uses_compat_libcuda(const std::optional<Driver>& host_driver) const;
  ContainerInjection compute_injection(const std::optional<Driver>& host_driver, const Environment& environment) const;
};

} // namespace cuvet
