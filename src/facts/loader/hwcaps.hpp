#pragma once

#include "facts/binary/binary_info.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The hardware capability subdirectories that ld.so tries for this CPU in each search directory.
struct Hwcaps {
  /// Under glibc-hwcaps, best first.
  std::vector<std::string> levels;
  /// The path components of the legacy scheme, outermost first. Each subset, in this order, is a subdirectory.
  std::vector<std::string> legacy_capabilities;
  /// The expansion of $PLATFORM.
  std::string platform;

  static Hwcaps detect(BinaryPlatform binary_platform, std::string_view cpuinfo);
  /// Every name that a legacy subdirectory can begin with, on any CPU.
  static std::vector<std::string> get_legacy_names(BinaryPlatform binary_platform);

  std::vector<std::string> list_legacy_subdirectories() const;
};

} // namespace cuvet
