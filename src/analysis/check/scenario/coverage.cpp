// Fatbin headers determine which image the driver selects, but not whether a load failure matters: every program has
// modules without kernels, from host-only source files and from the device link. Parsing a module's payload is slow, so
// it is done only when the result depends on it.

#include "analysis/check/scenario/coverage.hpp"

#include "analysis/check/scenario/arch_specific_modules.hpp"
#include "cuda/toolkit.hpp"
#include "facts/package/package_tables.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <deque>

namespace cuvet {
namespace {

constexpr size_t k_max_inspected_unloadable_modules = 8;

struct ModuleSelection {
  const Module* original_module;
  /// Differs from `original_module` when a rebuild is simulated.
  const Module* module;
  ImageSelection image_selection;

  bool is_loadable() const { return image_selection.load_error == LoadError::none; }
  bool has_selected_kind(ImageKind kind) const {
    return image_selection.image != nullptr && image_selection.image->kind == kind;
  }
  bool has_compressed_cubin() const {
    return std::ranges::any_of(original_module->images, [](const FatbinEntry& image) {
      return image.kind == ImageKind::cubin && image.compression != Compression::none;
    });
  }
};

Module simulate_module_rebuild(Module module, const RebuildOptions& rebuild, Version toolkit) {
  const Version ptx_version = get_nearest_toolkit(toolkit).ptx_version;
  std::erase_if(module.images, [&](const FatbinEntry& image) {
    const ArchInfo* arch_info = find_arch(image.arch);
    return (rebuild.arch && !rebuild.keeps_existing_archs) ||
           (rebuild.toolkit_version && (arch_info == nullptr || !arch_info->is_supported_by(toolkit)));
  });
  if (rebuild.arch && !rebuild.keeps_existing_archs) {
    module.images.push_back({.kind = ImageKind::ptx, .arch = *rebuild.arch, .ptx_version = ptx_version});
  }
  if (rebuild.arch) {
    module.images.push_back({.kind = ImageKind::cubin, .arch = *rebuild.arch});
  }
  for (FatbinEntry& image : module.images) {
    if (rebuild.toolkit_version && image.kind == ImageKind::ptx) {
      image.ptx_version = ptx_version;
    }
    if (rebuild.toolkit_version || rebuild.disables_zstd) {
      image.compression = Compression::none;
    }
  }
  module.is_standalone = module.is_standalone && module.images.size() == 1;
  return module;
}

class CoverageBuilder {
public:
  CoverageBuilder(BinaryCache& binaries, const LoadedObject& object, const ImageSelector& selector,
                  const RebuildOptions* rebuild)
      : m_binaries(binaries), m_binary(*object.binary), m_selector(selector), m_rebuild(rebuild), m_coverage{&object} {
    try {
      select_modules();
      record_selected_images();
      record_unloadable_modules();
    } catch (const Error& error) {
      m_selections.clear();
      m_coverage = {.object = &object, .min_driver = std::nullopt, .parse_error = error.what()};
    }
  }

  bool has_unloadable_modules() const { return !m_coverage.unloadable_modules.empty(); }

  DeviceCodeCoverage finish(bool process_has_unloadable_modules) && {
    m_coverage.has_runnable_kernels =
        process_has_unloadable_modules && m_binary.library == nullptr && can_run_any_kernel();
    for (UnloadableModule& module : m_coverage.unloadable_modules) {
      module.is_arch_specific = module.load_error == LoadError::no_image && m_coverage.has_runnable_kernels &&
                                is_arch_specific_module(module);
    }
    const auto fails_with_any_driver = [](const UnloadableModule& module) {
      return module.load_error == LoadError::no_image && !module.is_arch_specific;
    };
    if (std::ranges::any_of(m_coverage.unloadable_modules, fails_with_any_driver)) {
      m_coverage.min_driver.reset();
    }
    return std::move(m_coverage);
  }

private:
  const ModuleContent& read_content(const ModuleSelection& selection) {
    const ModuleContent& content = m_binaries.get_module_content(m_coverage.object->path, *selection.original_module);
    if (!content.parse_error.empty()) {
      m_coverage.parse_error = content.parse_error;
    }
    return content;
  }

  bool contains_code(const ModuleSelection& selection) {
    const ModuleContent& content = read_content(selection);
    return content.can_contain_kernels() || selection.module->role == ModuleRole::explicitly_loaded ||
           (selection.module->role == ModuleRole::relocatable && content.exports_functions);
  }

  std::vector<ModuleSelection> evaluate_modules(ModuleRole role) {
    const auto toolkit =
        m_rebuild != nullptr && m_rebuild->toolkit_version ? m_rebuild->toolkit_version : m_binary.toolkit_version;
    std::vector<ModuleSelection> selections;
    for (const Module& original : m_binary.modules) {
      if (original.role != role) {
        continue;
      }
      const Module* module = &original;
      if (m_rebuild != nullptr) {
        module = &m_rebuilt_modules.emplace_back(simulate_module_rebuild(
            original, *m_rebuild, toolkit.value_or(m_binary.runtime_version.value_or(Version()))));
      }
      ImageSelection image_selection =
          m_selector.select_image(*module, role == ModuleRole::explicitly_loaded ? toolkit : std::nullopt);
      // Only an object file or archive can still have its LTO code compiled by a device link.
      if (image_selection.load_error == LoadError::requires_lto_link && m_binary.is_loadable()) {
        image_selection.load_error = LoadError::no_image;
      }
      selections.push_back({&original, module, image_selection});
    }
    return selections;
  }

  void select_modules() {
    m_selections = evaluate_modules(ModuleRole::registered);
    std::vector<ModuleSelection> linked_selections = evaluate_modules(ModuleRole::device_linked);
    const bool has_relocatable_modules =
        std::ranges::find(m_binary.modules, ModuleRole::relocatable, &Module::role) != m_binary.modules.end();
    // If the device-linked module does not load, the driver JIT-links the relocatable modules instead.
    if (has_relocatable_modules &&
        (!m_binary.is_loadable() || !std::ranges::all_of(linked_selections, &ModuleSelection::is_loadable))) {
      linked_selections = evaluate_modules(ModuleRole::relocatable);
    } else if (!has_relocatable_modules) {
      std::erase_if(linked_selections, [&](const ModuleSelection& selection) { return !contains_code(selection); });
    }
    append_all(m_selections, std::move(linked_selections));

    if (m_binary.has_role(LibraryRole::kernel_dispatcher)) {
      if (std::ranges::any_of(m_selections, [](const ModuleSelection& selection) {
            return selection.has_selected_kind(ImageKind::cubin);
          })) {
        std::erase_if(m_selections,
                      [](const ModuleSelection& selection) { return !selection.has_selected_kind(ImageKind::cubin); });
      }
    } else if (m_binary.is_loadable()) {
      exclude_minority_modules();
      exclude_static_library_modules();
      select_embedded_modules(evaluate_modules(ModuleRole::explicitly_loaded));
    } else {
      append_all(m_selections, evaluate_modules(ModuleRole::explicitly_loaded));
    }
  }

  // A framework builds most modules for every supported GPU, and a few for only some GPUs or with PTX. The GPU counts
  // as supported if at least half of the modules have an image for it.
  void exclude_minority_modules() {
    const auto has_no_image = [](const ModuleSelection& selection) {
      return selection.image_selection.load_error == LoadError::no_image;
    };
    const auto no_image_count = static_cast<size_t>(std::ranges::count_if(m_selections, has_no_image));
    if (no_image_count != 0 && has_kernel_dispatch(m_coverage.object->path)) {
      const bool is_gpu_supported = 2 * no_image_count <= m_selections.size();
      std::erase_if(m_selections,
                    [&](const ModuleSelection& selection) { return has_no_image(selection) == is_gpu_supported; });
    }
  }

  // A statically linked kernel-dispatching library adds modules for other GPUs to the program. They can be told from
  // the program's modules because NVIDIA's libraries compress cubins and nvcc by default does not.
  void exclude_static_library_modules() {
    const auto is_library_cubin_for_gpu = [](const ModuleSelection& selection) {
      return selection.has_compressed_cubin() && selection.has_selected_kind(ImageKind::cubin);
    };
    const auto is_library_module_for_other_gpus = [](const ModuleSelection& selection) {
      return selection.has_compressed_cubin() && !selection.has_selected_kind(ImageKind::cubin);
    };
    if (std::ranges::any_of(m_selections, is_library_cubin_for_gpu) &&
        std::ranges::any_of(m_selections, is_library_module_for_other_gpus)) {
      m_coverage.static_library = m_binaries.find_static_cuda_library(m_coverage.object->path);
    }
    if (m_coverage.static_library != nullptr) {
      std::erase_if(m_selections, is_library_module_for_other_gpus);
    }
  }

  // A few modules of a static CUDA library are uncompressed, but their kernel names contain the library's name.
  bool is_from_static_library(const ModuleSelection& selection) {
    const auto contains_library_name = [](const std::string& kernel) {
      return std::ranges::any_of(get_known_libraries(), [&](const LibraryInfo& library) {
        return !library.static_link_marker.empty() && contains(kernel, get_text_after(library.name_pattern, "lib"));
      });
    };
    return m_coverage.static_library != nullptr && !read_content(selection).kernels.empty() &&
           std::ranges::all_of(read_content(selection).kernels, contains_library_name);
  }

  // A program selects among its embedded modules at run time, so they are an error only if none of them loads.
  void select_embedded_modules(std::vector<ModuleSelection> embedded) {
    if (embedded.empty() || std::ranges::any_of(embedded, &ModuleSelection::is_loadable) || can_run_any_kernel()) {
      std::erase_if(embedded, [](const ModuleSelection& selection) { return !selection.is_loadable(); });
    } else if (const ModuleSelection* closest = find_first(embedded, [](const ModuleSelection& selection) {
                 return selection.image_selection.image != nullptr;
               })) {
      embedded = {ModuleSelection(*closest)};
    }
    append_all(m_selections, std::move(embedded));
  }

  void update_min_driver(const ImageSelection& image_selection) {
    auto& min_driver = m_coverage.min_driver;
    min_driver =
        min_driver && image_selection.min_driver ? std::max(min_driver, image_selection.min_driver) : std::nullopt;
  }

  void record_selected_images() {
    for (const ModuleSelection& selection : m_selections) {
      if (!selection.is_loadable()) {
        continue;
      }
      const FatbinEntry& image = *selection.image_selection.image;
      SelectedImage* selected = find_first(m_coverage.selected_images, [&](const SelectedImage& recorded) {
        return recorded.image.kind == image.kind && recorded.image.arch == image.arch &&
               recorded.image.ptx_version == image.ptx_version && recorded.image.compression == image.compression;
      });
      // PTX and zstd raise the minimum driver version, but only if a module contains code. One such module is enough.
      const bool raises_min_driver = image.kind == ImageKind::ptx || image.compression == Compression::zstd;
      if (selected == nullptr && (!raises_min_driver || m_binary.library != nullptr || contains_code(selection))) {
        selected = &m_coverage.selected_images.emplace_back(SelectedImage{image});
        update_min_driver(selection.image_selection);
      }
      if (selected != nullptr) {
        ++selected->module_count;
      }
    }
  }

  std::optional<CudaStatus> predict_cuda_status(const ModuleSelection& selection) {
    if (const auto status = cuvet::to_cuda_status(selection.image_selection.load_error);
        status != CudaStatus::no_image_for_device) {
      return status;
    }
    if (selection.module->is_standalone && selection.module->images.front().kind == ImageKind::ptx) {
      return CudaStatus::invalid_ptx;
    }
    if (selection.module->role != ModuleRole::relocatable || !m_binary.is_loadable()) {
      return CudaStatus::no_image_for_device;
    }
    // The driver JIT-links the modules that have a compatible image. A kernel of another module is then not found, and
    // a missing device function fails the link.
    if (const ModuleSelection* failed_module = find_first(m_selections, [](const ModuleSelection& part) {
          return part.module->role == ModuleRole::relocatable && part.image_selection.image != nullptr &&
                 !part.is_loadable();
        })) {
      return predict_cuda_status(*failed_module);
    }
    return read_content(selection).can_contain_kernels() ? CudaStatus::symbol_not_found : CudaStatus::invalid_source;
  }

  void record_unloadable_modules() {
    const bool inspects_all_modules = m_binary.library == nullptr && !m_coverage.selected_images.empty();
    for (const ModuleSelection& selection : m_selections) {
      if (selection.is_loadable()) {
        continue;
      }
      const auto has_same_error = [&](const UnloadableModule& module) {
        return module.load_error == selection.image_selection.load_error;
      };
      if (!inspects_all_modules && m_coverage.unloadable_modules.size() >= k_max_inspected_unloadable_modules &&
          std::ranges::any_of(m_coverage.unloadable_modules, has_same_error)) {
        ++m_coverage.uninspected_module_count;
      } else if (contains_code(selection) && !is_from_static_library(selection)) {
        m_coverage.unloadable_modules.push_back(
            {.load_error = selection.image_selection.load_error,
             .status = predict_cuda_status(selection),
             .images = selection.module->images,
             .selected_image =
                 selection.image_selection.image != nullptr ? *selection.image_selection.image : FatbinEntry(),
             .kernel_names = read_content(selection).kernels,
             .source_path = m_binaries.find_module_source(m_coverage.object->path, *selection.original_module)});
        if (selection.module->role == ModuleRole::relocatable && m_binary.is_loadable() &&
            m_coverage.unloadable_modules.back().status != CudaStatus::symbol_not_found) {
          m_has_link_failure = true;
        }
        if (selection.image_selection.load_error != LoadError::no_image) {
          update_min_driver(selection.image_selection);
        }
      }
    }
    std::ranges::stable_partition(m_coverage.unloadable_modules,
                                  [](const UnloadableModule& module) { return !module.kernel_names.empty(); });
  }

  bool can_run_any_kernel() {
    return std::ranges::any_of(m_selections, [&](const ModuleSelection& selection) {
      return selection.is_loadable() && !(m_coverage.static_library != nullptr && selection.has_compressed_cubin()) &&
             !(m_has_link_failure && selection.module->role == ModuleRole::relocatable) &&
             read_content(selection).can_contain_kernels();
    });
  }

  BinaryCache& m_binaries;
  const Binary& m_binary;
  const ImageSelector& m_selector;
  const RebuildOptions* m_rebuild;
  std::deque<Module> m_rebuilt_modules;
  std::vector<ModuleSelection> m_selections;
  bool m_has_link_failure = false;
  DeviceCodeCoverage m_coverage;
};

} // namespace

std::vector<DeviceCodeCoverage> compute_coverages(BinaryCache& binaries, const LinkMap& link_map,
                                                  const ImageSelector& selector,
                                                  const std::optional<RebuildOptions>& rebuild) {
  std::deque<CoverageBuilder> builders;
  for (const LoadedObject& object : link_map.objects) {
    if (!object.binary->modules.empty()) {
      const bool is_rebuilt = rebuild && &binaries.read(rebuild->path) == object.binary;
      builders.emplace_back(binaries, object, selector, is_rebuilt ? &*rebuild : nullptr);
    }
  }
  const bool has_unloadable_modules = std::ranges::any_of(builders, &CoverageBuilder::has_unloadable_modules);
  std::vector<DeviceCodeCoverage> coverages;
  coverages.reserve(builders.size());
  for (CoverageBuilder& builder : builders) {
    coverages.push_back(std::move(builder).finish(has_unloadable_modules));
  }
  return coverages;
}

} // namespace cuvet
