#pragma once

#include "facts/binary/binary_info.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

struct LdCacheEntry {
  std::string_view name;
  std::string_view path;
  /// The subdirectory of glibc-hwcaps that contains the library, if any.
  std::string_view hwcaps_subdirectory;
  /// The library is in a legacy hwcaps subdirectory, such as tls or haswell.
  bool has_legacy_hwcaps = false;
};

/// The entries for `name`, or for every name if it is empty, that match `platform`, in the file's
/// order. Like ld.so, it treats a corrupt cache as empty.
std::vector<LdCacheEntry> find_ld_cache_entries(std::string_view cache_content, std::string_view name,
                                                BinaryPlatform platform);

} // namespace cuvet
