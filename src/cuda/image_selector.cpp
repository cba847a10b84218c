#include "cuda/image_selector.hpp"

#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"

#include <algorithm>
#include <cstdlib>

namespace cuvet {
namespace {

// The driver parses an integer, and only 1 enables the option. `current_name` overrides `legacy_name`, even if it is 0.
std::string find_enabled_jit_variable(const Environment& environment, std::string_view current_name,
                                      std::string_view legacy_name) {
  const std::string_view name = find_env_variable(environment, current_name) != nullptr ? current_name : legacy_name;
  const std::string* value = find_env_variable(environment, name);
  return std::string(value != nullptr && std::strtol(value->c_str(), nullptr, 10) == 1 ? name : "");
}

std::optional<Version> find_min_driver_for_concatenation() {
  const ToolkitInfo* toolkit =
      find_first(get_known_toolkits(), [](const ToolkitInfo& row) { return has_nvcc_feature("concat", row.cuda); });
  return toolkit != nullptr ? find_min_driver_for_cuda(toolkit->cuda) : std::nullopt;
}

bool is_tegra_arch(Arch arch) {
  const ArchInfo* info = find_arch(arch);
  return info != nullptr && info->is_tegra;
}

} // namespace

std::optional<CudaStatus> to_cuda_status(LoadError load_error) {
  switch (load_error) {
  case LoadError::jit_disabled: return CudaStatus::jit_disabled;
  case LoadError::compiler_missing: return CudaStatus::jit_compiler_not_found;
  case LoadError::ptx_too_new: return CudaStatus::unsupported_ptx_version;
  case LoadError::zstd_unsupported:
  case LoadError::cubin_too_new: return CudaStatus::invalid_image;
  case LoadError::no_image:
  case LoadError::jit_forced: return CudaStatus::no_image_for_device;
  default: return std::nullopt;
  }
}

JitSettings JitSettings::parse_environment(const Environment& environment) {
  return {find_enabled_jit_variable(environment, "CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"),
          find_enabled_jit_variable(environment, "CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT")};
}

ImageSelector::ImageSelector(Arch gpu, const Driver& driver, JitSettings jit)
    : m_gpu(gpu), m_gpu_info(find_arch(gpu)), m_driver(driver), m_jit(std::move(jit)) {}

bool ImageSelector::is_compatible(const FatbinEntry& image) const {
  const Arch image_arch{image.arch.number};
  if (image_arch == m_gpu || (m_gpu_info != nullptr && m_gpu_info->renamed_from == image_arch)) {
    return true;
  }
  if (image_arch > m_gpu || image.arch.suffix == ArchSuffix::exact) {
    return false;
  }
  if (image.kind != ImageKind::cubin && image.arch.suffix == ArchSuffix::none) {
    return true;
  }
  if (image_arch.get_major() != m_gpu.get_major() || is_tegra_arch(image_arch)) {
    return false;
  }
  return !needs_family_cubins(image) ||
         (m_gpu_info->family_cubins_min_cuda && m_driver.cuda_version >= m_gpu_info->family_cubins_min_cuda);
}

bool ImageSelector::needs_family_cubins(const FatbinEntry& image) const {
  return m_gpu_info != nullptr && m_gpu_info->is_tegra && image.arch.get_major() == m_gpu.get_major() &&
         image.arch.number != m_gpu.number;
}

const FatbinEntry* ImageSelector::find_best_image(const Module& module, ImageKind kind) const {
  const FatbinEntry* best_image = nullptr;
  for (const FatbinEntry& image : module.images) {
    if (image.kind == kind && (best_image == nullptr || image.arch >= best_image->arch) && is_compatible(image)) {
      best_image = &image;
    }
  }
  return best_image;
}

ImageSelection ImageSelector::simulate_load(const FatbinEntry& image, std::optional<Version> toolkit) const {
  ImageSelection selection{&image, LoadError::none, Version()};
  // The first unmet requirement determines the error.
  const auto add_requirement = [&](std::optional<Version> min_driver, bool is_met, LoadError load_error) {
    selection.min_driver =
        min_driver && selection.min_driver ? std::max(min_driver, selection.min_driver) : std::nullopt;
    if (!is_met && selection.load_error == LoadError::none) {
      selection.load_error = load_error;
    }
  };

  if (image.kind == ImageKind::ptx) {
    add_requirement(Version(), m_jit.disable_variable.empty(), LoadError::jit_disabled);
  }
  // NVIDIA documents no oldest driver for these, so the outcome is known only from that of their first toolkit on.
  if (image.concatenated_size != 0) {
    add_requirement(find_min_driver_for_concatenation(), has_nvcc_feature("concat", m_driver.cuda_version),
                    LoadError::unknown_image_kind);
  }
  if (image.compression == Compression::zstd) {
    static const Version k_zstd_driver = get_min_driver_for_zstd();
    add_requirement(k_zstd_driver, m_driver.supports_zstd, LoadError::zstd_unsupported);
  }
  if (image.kind == ImageKind::ptx) {
    add_requirement(Version(), m_jit.compiler_error == LoadError::none, m_jit.compiler_error);
    const Tristate ptx_support = m_driver.supports_ptx(image.ptx_version);
    add_requirement(find_min_driver_for_ptx(image.ptx_version), ptx_support == Tristate::yes,
                    ptx_support == Tristate::no ? LoadError::ptx_too_new : LoadError::ptx_support_unknown);
    return selection;
  }
  if (toolkit) {
    const Version major_version(toolkit->get_major(), 0);
    add_requirement(find_min_driver_for_cuda(major_version), m_driver.supports_runtime(major_version) != Tristate::no,
                    LoadError::cubin_too_new);
  }
  if (needs_family_cubins(image) && m_gpu_info->family_cubins_min_cuda) {
    add_requirement(find_min_driver_for_cuda(*m_gpu_info->family_cubins_min_cuda), /*is_met=*/true, LoadError::none);
  }
  return selection;
}

ImageSelection ImageSelector::select_image(const Module& module, std::optional<Version> toolkit) const {
  const FatbinEntry* cubin = find_best_image(module, ImageKind::cubin);
  // The driver ignores CUDA_FORCE_PTX_JIT for a standalone cubin.
  if (cubin != nullptr && (m_jit.force_variable.empty() || module.is_standalone)) {
    return simulate_load(*cubin, toolkit);
  }
  if (const FatbinEntry* ptx = find_best_image(module, ImageKind::ptx)) {
    return simulate_load(*ptx, toolkit);
  }
  if (cubin != nullptr) {
    return {.load_error = LoadError::jit_forced, .min_driver = simulate_load(*cubin, toolkit).min_driver};
  }
  // The driver reports that JIT is disabled before it reads the target of standalone PTX.
  if (module.is_standalone && module.images.front().kind == ImageKind::ptx && !m_jit.disable_variable.empty()) {
    return {.image = &module.images.front(), .load_error = LoadError::jit_disabled};
  }
  if (find_best_image(module, ImageKind::unknown) != nullptr) {
    return {.load_error = LoadError::unknown_image_kind};
  }
  if (module.role == ModuleRole::relocatable && find_best_image(module, ImageKind::lto) != nullptr) {
    return {.load_error = LoadError::requires_lto_link};
  }
  return {};
}

} // namespace cuvet
