// ldconfig's cache maps sonames to paths. The layout is that of glibc's sysdeps/generic/dl-cache.h:
//
//   header   "glibc-ld.so.cache1.1"   20 u32 entry count   32 u32 offset of the extensions   entries from 48
//   entry    0 i32 flags   4 u32 name   8 u32 path   16 u64 hwcap
//
// Names and paths are offsets from the header. Before glibc 2.32, a table in an older format comes first.
// When bit 62 of hwcap is set, its low half indexes a list of glibc-hwcaps subdirectories, which is extension 1.

#include "facts/loader/ld_cache.hpp"

#include "facts/binary/elf_format.hpp"
#include "util/bytes.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

constexpr uint64_t k_ld_cache_header_size = 48;
constexpr uint64_t k_ld_cache_entry_size = 24;

Bytes skip_legacy_cache_table(Bytes cache) {
  if (!cache.starts_with("ld.so-1.7.0")) {
    return cache;
  }
  // A 16-byte header and 12-byte entries, padded to a multiple of 8.
  const uint64_t table_size = 16 + uint64_t{cache.read_u32(12)} * 12;
  return cache.slice_from((table_size + 7) / 8 * 8);
}

bool matches_ld_cache_flags(BinaryPlatform platform, uint32_t flags) {
  switch (platform.elf_machine) {
  case k_em_x86_64: return flags == (platform.bitness == 64 ? 0x303 : 0x803);
  case k_em_aarch64: return flags == 0xa03;
  case k_em_ppc64: return flags == 0x503;
  case k_em_arm: return flags == 0x903 || flags == 0xb03 || flags == 0x003;
  default: return flags == 0x003 || flags == 0x001;
  }
}

std::string_view read_hwcaps_subdirectory(Bytes file, Bytes cache, uint64_t index) {
  const Bytes extensions = file.slice_from(cache.read_u32(32));
  for (uint64_t i = 0; i < extensions.read_u32(4); ++i) {
    if (const Bytes section = extensions.slice(8 + 16 * i, 16); section.read_u32(0) == 1) {
      return cache.read_c_string(file.slice(section.read_u32(8), section.read_u32(12)).read_u32(4 * index));
    }
  }
  throw Error("ld.so.cache has no glibc-hwcaps extension");
}

} // namespace

std::vector<LdCacheEntry> find_ld_cache_entries(std::string_view cache_content, std::string_view name,
                                                BinaryPlatform platform) {
  std::vector<LdCacheEntry> matches;
  try {
    const Bytes file(cache_content);
    const Bytes cache = skip_legacy_cache_table(file);
    if (!cache.starts_with("glibc-ld.so.cache1.1")) {
      return {};
    }
    const Bytes entries = cache.slice(k_ld_cache_header_size, cache.read_u32(20) * k_ld_cache_entry_size);
    for (uint64_t offset = 0; offset < entries.size(); offset += k_ld_cache_entry_size) {
      const Bytes key = cache.slice_from(entries.read_u32(offset + 4));
      if (key.starts_with(name) && (name.empty() || key.read_u8(name.size()) == 0) &&
          matches_ld_cache_flags(platform, entries.read_u32(offset))) {
        const uint64_t hwcap = entries.read_u64(offset + 16);
        const bool has_subdirectory = hwcap >> 62 == 1;
        matches.push_back(
            {.name = key.read_c_string(0),
             .path = cache.read_c_string(entries.read_u32(offset + 8)),
             .hwcaps_subdirectory = has_subdirectory ? read_hwcaps_subdirectory(file, cache, hwcap & UINT32_MAX) : "",
             .has_legacy_hwcaps = !has_subdirectory && hwcap != 0});
      }
    }
  } catch (const Error&) {
    return {};
  }
  return matches;
}

} // namespace cuvet
