#pragma once

#include "analysis/check/scenario/scenario_override.hpp"
#include "cuda/image_selector.hpp"
#include "cuda/status.hpp"
#include "facts/binary/binary_cache.hpp"
#include "facts/loader/link_map.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// A module that contains device code and that the driver cannot load.
struct UnloadableModule {
  LoadError load_error = LoadError::no_image;
  /// nullopt if the program receives no status, or the status is unknown.
  std::optional<CudaStatus> status;
  std::vector<FatbinEntry> images;
  /// The image that the driver selects and then fails to load, if any.
  FatbinEntry selected_image;
  /// Mangled symbol names.
  std::vector<std::string> kernel_names;
  std::string source_path;
  /// The module targets specific other GPUs, and other modules in the file can run.
  bool is_arch_specific = false;
};

/// An image kind that the driver selects, and the number of modules that it is selected for.
struct SelectedImage {
  FatbinEntry image;
  size_t module_count = 0;
};

/// Which of one file's modules load on one GPU and driver.
struct DeviceCodeCoverage {
  const LoadedObject* object = nullptr;
  std::vector<SelectedImage> selected_images;
  std::vector<UnloadableModule> unloadable_modules;
  /// Unloadable modules that were not parsed: if no module loads, only the first few are.
  size_t uninspected_module_count = 0;
  /// Computed only if some file in the process has an unloadable module.
  bool has_runnable_kernels = false;
  /// nullopt if no driver can load the device code, or the required driver is newer than the tables.
  std::optional<Version> min_driver = Version();
  /// A statically linked CUDA library whose unloadable modules are excluded.
  const LibraryInfo* static_library = nullptr;
  std::string parse_error;
};

std::vector<DeviceCodeCoverage> compute_coverages(BinaryCache& binaries, const LinkMap& link_map,
                                                  const ImageSelector& selector,
                                                  const std::optional<RebuildOptions>& rebuild);

} // namespace cuvet
