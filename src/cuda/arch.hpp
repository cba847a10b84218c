#pragma once

#include "util/version.hpp"

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// In ascending order of the driver's preference.
enum class ArchSuffix : uint8_t { none, family, exact };

/// A GPU's compute capability, or the target architecture of device code.
struct Arch {
  int number = 0; // 90 for sm_90
  ArchSuffix suffix = ArchSuffix::none;

  /// Parses "90" or "90a", without a prefix.
  static std::optional<Arch> parse(std::string_view text);
  static Arch convert_capability(Version capability) { return {capability.get_major() * 10 + capability.get_minor()}; }

  int get_major() const { return number / 10; }
  std::string to_string(std::string_view prefix = "sm_") const;

  auto operator<=>(const Arch&) const = default;
};

/// NVIDIA ships two flavors of the kernel module with each driver release.
enum class KernelModuleFlavor : uint8_t { unknown, open, proprietary };

/// A row of data/archs.csv.
struct ArchInfo {
  Arch arch;
  std::string_view generation;
  bool is_tegra = false;
  bool supports_32bit = true;
  /// `unknown` if both flavors support the architecture.
  KernelModuleFlavor required_module_flavor = KernelModuleFlavor::unknown;
  Version first_toolkit;
  std::optional<Version> last_toolkit;
  std::optional<Version> last_driver;
  /// For a Tegra GPU: the first CUDA version in which it runs cubins of desktop GPUs with the same major version.
  std::optional<Version> family_cubins_min_cuda;
  std::optional<Arch> renamed_from;
  bool is_renamed = false;
  /// The virtual architecture (compute_NN) from which its SASS is compiled.
  Arch virtual_arch;

  bool is_supported_by(Version toolkit) const {
    return toolkit >= first_toolkit && (!last_toolkit || toolkit <= last_toolkit);
  }
};

/// The architectures without a suffix.
const std::vector<ArchInfo>& get_known_archs();
/// Ignores the suffix. Null for an architecture that is not in the table.
const ArchInfo* find_arch(Arch arch);
/// Also matches the suffix. Null for an architecture that is not in the table.
const ArchInfo* find_exact_arch(Arch arch);

} // namespace cuvet
