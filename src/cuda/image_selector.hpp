#pragma once

#include "cuda/driver.hpp"
#include "cuda/module.hpp"
#include "cuda/status.hpp"
#include "util/os/process.hpp"

#include <optional>
#include <string>

namespace cuvet {

/// The reason why the driver cannot load a module.
enum class LoadError : uint8_t {
  none,
  no_image,
  /// The module has a compatible cubin, but CUDA_FORCE_PTX_JIT makes the driver ignore it.
  jit_forced,
  jit_disabled,
  compiler_missing,
  /// libcuda loads the PTX JIT compiler of a different driver release.
  compiler_mismatched,
  ptx_too_new,
  zstd_unsupported,
  cubin_too_new,
  /// Both the driver and the PTX version are newer than the tables.
  ptx_support_unknown,
  /// No image of a known kind is compatible, but one of an unknown kind may be.
  unknown_image_kind,
  /// The module is unlinked LTO IR, so the result depends on the link step.
  requires_lto_link,
};

/// The status that a program gets for a module that its runtime registered; nullopt if unknown.
std::optional<CudaStatus> to_cuda_status(LoadError load_error);

/// The settings that control PTX JIT compilation.
struct JitSettings {
  /// The name of the environment variable that is in effect, or empty.
  std::string force_variable;
  std::string disable_variable;
  LoadError compiler_error = LoadError::none;

  static JitSettings parse_environment(const Environment& environment);
};

struct ImageSelection {
  /// The image that the driver selects, even if loading it then fails.
  const FatbinEntry* image = nullptr;
  LoadError load_error = LoadError::no_image;
  /// The oldest driver that can load the image; nullopt if no driver in the tables can.
  std::optional<Version> min_driver;
};

/// Selects one image of a module as the driver does: the best cubin, otherwise the highest PTX, with no fallback if
/// that image fails to load. tests/data/oracle records the driver behavior that this models.
class ImageSelector {
public:
  ImageSelector(Arch gpu, const Driver& driver, JitSettings jit);

  /// `toolkit` is the version that built `module`. Pass it only if no runtime of that toolkit checks the driver
  /// version.
  ImageSelection select_image(const Module& module, std::optional<Version> toolkit = std::nullopt) const;

private:
  bool is_compatible(const FatbinEntry& image) const;
  bool needs_family_cubins(const FatbinEntry& image) const;
  const FatbinEntry* find_best_image(const Module& module, ImageKind kind) const;
  ImageSelection simulate_load(const FatbinEntry& image, std::optional<Version> toolkit) const;

  Arch m_gpu;
  const ArchInfo* m_gpu_info;
  Driver m_driver;
  JitSettings m_jit;
};

} // namespace cuvet
