// The levels are those of the x86-64 psABI; the legacy names follow glibc's sysdeps/x86/cpu-features.c.

#include "facts/loader/hwcaps.hpp"

#include "facts/binary/elf_format.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

struct X86Level {
  std::string_view name;
  /// As /proc/cpuinfo spells them.
  std::vector<std::string_view> required_flags;
};

Hwcaps detect_x86_64_hwcaps(std::string_view cpuinfo) {
  static const std::array<X86Level, 3> k_x86_levels = {{
      {"x86-64-v2", {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"}},
      {"x86-64-v3", {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"}},
      {"x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}},
  }};
  const auto flags = split_nonempty(find_field_value(cpuinfo, "flags"));
  Hwcaps hwcaps;
  for (const X86Level& level : k_x86_levels) {
    if (!std::ranges::all_of(level.required_flags,
                             [&](std::string_view flag) { return contains_value(flags, flag); })) {
      break;
    }
    hwcaps.levels.emplace(hwcaps.levels.begin(), level.name);
  }
  const bool is_intel = find_field_value(cpuinfo, "vendor_id") == "GenuineIntel";
  hwcaps.platform = is_intel && contains_value(hwcaps.levels, "x86-64-v3") ? "haswell" : "x86_64";
  hwcaps.legacy_capabilities = {"tls", hwcaps.platform};
  if (is_intel && contains_value(hwcaps.levels, "x86-64-v4")) {
    hwcaps.legacy_capabilities.emplace_back("avx512_1");
  }
  hwcaps.legacy_capabilities.emplace_back("x86_64");
  return hwcaps;
}

} // namespace

Hwcaps Hwcaps::detect(BinaryPlatform binary_platform, std::string_view cpuinfo) {
  if (binary_platform.elf_machine == k_em_x86_64) {
    return detect_x86_64_hwcaps(cpuinfo);
  }
  Hwcaps hwcaps{.legacy_capabilities = get_legacy_names(binary_platform)};
  hwcaps.platform = hwcaps.legacy_capabilities.size() > 1 ? hwcaps.legacy_capabilities[1] : "";
  if (!contains_value(split_nonempty(find_field_value(cpuinfo, "Features")), "atomics")) {
    std::erase(hwcaps.legacy_capabilities, "atomics");
  }
  return hwcaps;
}

std::vector<std::string> Hwcaps::get_legacy_names(BinaryPlatform binary_platform) {
  switch (binary_platform.elf_machine) {
  case k_em_x86_64: return {"tls", "haswell", "avx512_1", "x86_64"};
  case k_em_386: return {"tls", "i686", "sse2"};
  case k_em_aarch64: return {"tls", "aarch64", "atomics"};
  default: return {"tls"};
  }
}

std::vector<std::string> Hwcaps::list_legacy_subdirectories() const {
  std::vector<std::string> subdirectories;
  for (size_t subset_mask = (size_t{1} << legacy_capabilities.size()) - 1; subset_mask != 0; --subset_mask) {
    std::string subdirectory;
    for (size_t i = 0; i < legacy_capabilities.size(); ++i) {
      const size_t bit = size_t{1} << (legacy_capabilities.size() - 1 - i);
      if ((subset_mask & bit) != 0) {
        subdirectory = join_path(subdirectory, legacy_capabilities[i]);
      }
    }
    append_unique(subdirectories, subdirectory);
  }
  return subdirectories;
}

} // namespace cuvet
