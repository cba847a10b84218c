#pragma once

#include "facts/binary/binary_info.hpp"
#include "util/fs/file_system.hpp"

#include <string>
#include <vector>

namespace cuvet {

/// The configuration that is compiled into ld.so. It differs among distributions, so it is read from the file.
struct GlibcConfig {
  /// False for another loader, such as musl's, which is then modelled as a plain glibc.
  bool is_recognized = false;
  std::vector<std::string> default_directories;
  /// The expansion of $LIB.
  std::string lib_token_value;
  std::string cache_path = "/etc/ld.so.cache";
  bool searches_hwcaps_levels = true;
  bool searches_legacy_hwcaps = false;

  static GlibcConfig read(const FileSystem& files, const std::string& interpreter, BinaryPlatform platform);
};

/// The ELF interpreter that the ABI prescribes. Used for a shared library, which has no PT_INTERP.
std::string get_default_interpreter(BinaryPlatform platform);
/// The platform of this system's executables. Used for device code that is not part of one.
BinaryPlatform detect_native_platform(const FileSystem& files);
/// The 32-bit platform whose executables also run on `platform`, if NVIDIA ships driver libraries for it.
std::optional<BinaryPlatform> find_32bit_platform(BinaryPlatform platform);

} // namespace cuvet
