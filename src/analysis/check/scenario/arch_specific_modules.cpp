#include "analysis/check/scenario/arch_specific_modules.hpp"

#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// Matches "sm80", "Sm90", "sm_100" and "ampere_". Thrust and CUB put the build's architecture list into every symbol,
// as in SM_800; 800 is not a known architecture, so it does not match.
bool contains_architecture_name(std::string_view name) {
  const std::string lowercase_name = to_lowercase(name);
  for (size_t offset = lowercase_name.find("sm"); offset != std::string::npos;
       offset = lowercase_name.find("sm", offset + 1)) {
    std::string_view digits = std::string_view(lowercase_name).substr(offset + 2);
    if (digits.starts_with('_')) {
      digits.remove_prefix(1);
    }
    digits = digits.substr(0, digits.find_first_not_of("0123456789"));
    const bool starts_word =
        offset == 0 || !is_letter(name[offset - 1]) || (name[offset] == 'S' && name[offset - 1] >= 'a');
    if (const auto arch = Arch::parse(digits); starts_word && arch && find_arch(*arch) != nullptr) {
      return true;
    }
  }
  return std::ranges::any_of(get_known_archs(), [&](const ArchInfo& arch_info) {
    // Physics code also uses Maxwell, Fermi and Ampere, so match only the naming pattern of NVIDIA's kernels.
    return lowercase_name.starts_with(to_lowercase(arch_info.generation) + "_") &&
           (contains(lowercase_name, "gemm") || contains(lowercase_name, "cudnn"));
  });
}

} // namespace

// -arch=sm_90a also embeds unsuffixed compute_90 PTX, so an image counts if a suffixed image has its number.
bool has_only_suffixed_targets(const std::vector<FatbinEntry>& images) {
  return !images.empty() && std::ranges::all_of(images, [&](const FatbinEntry& image) {
    return std::ranges::any_of(images, [&](const FatbinEntry& suffixed_image) {
      return suffixed_image.arch.suffix != ArchSuffix::none && suffixed_image.arch.number == image.arch.number;
    });
  });
}

bool is_arch_specific_module(const UnloadableModule& module) {
  const auto arch_named_kernel_count =
      static_cast<size_t>(std::ranges::count_if(module.kernel_names, contains_architecture_name));
  return has_only_suffixed_targets(module.images) || contains_architecture_name(get_file_name(module.source_path)) ||
         2 * arch_named_kernel_count > module.kernel_names.size();
}

} // namespace cuvet
