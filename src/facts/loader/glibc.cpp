#include "facts/loader/glibc.hpp"

#include "facts/binary/elf_file.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

bool is_library_directory_string(std::string_view text) {
  return text.starts_with('/') && text.ends_with('/') && contains(text, "/lib");
}

// The default directories are the first sequence of adjacent strings such as "/lib64/", "/usr/lib64/".
void scan_interpreter_strings(Bytes data, GlibcConfig& glibc) {
  bool is_in_first_sequence = glibc.default_directories.empty();
  for (const std::string_view text : split_string(data.to_string_view(), {"\0", 1})) {
    if (is_library_directory_string(text) && is_in_first_sequence) {
      append_unique(glibc.default_directories, std::string(text.substr(0, text.size() - 1)));
    } else {
      is_in_first_sequence = glibc.default_directories.empty();
    }
    if (text.starts_with('/') && text.ends_with("/ld.so.cache")) {
      glibc.cache_path = text;
      glibc.is_recognized = true;
    }
  }
}

} // namespace

GlibcConfig GlibcConfig::read(const FileSystem& files, const std::string& interpreter, BinaryPlatform platform) {
  GlibcConfig glibc;
  try {
    if (files.exists(interpreter)) {
      const MappedFile file = files.map(interpreter, AccessPattern::sequential);
      const ElfFile elf(file.bytes);
      for (const Bytes data : elf.get_data_sections()) {
        scan_interpreter_strings(data, glibc);
      }
      // glibc 2.33 added glibc-hwcaps, and 2.37 removed the legacy scheme. ld.so's help text shows which it supports.
      glibc.searches_hwcaps_levels = elf.contains_string_constant("glibc-hwcaps");
      glibc.searches_legacy_hwcaps = !glibc.searches_hwcaps_levels || elf.contains_string_constant("Legacy HWCAP");
    }
  } catch (const Error&) {
    glibc = {};
  }
  if (!glibc.is_recognized || glibc.default_directories.empty()) {
    glibc.default_directories = {"/lib", "/usr/local/lib", "/usr/lib"};
    if (platform.bitness == 64) {
      glibc.default_directories.insert(glibc.default_directories.begin(), {"/lib64", "/usr/lib64"});
    }
  }
  const std::string& first_directory = glibc.default_directories.front();
  glibc.lib_token_value = first_directory.substr(first_directory.find("/lib") + 1);
  return glibc;
}

std::string get_default_interpreter(BinaryPlatform platform) {
  switch (platform.elf_machine) {
  case k_em_x86_64: return platform.bitness == 64 ? "/lib64/ld-linux-x86-64.so.2" : "/libx32/ld-linux-x32.so.2";
  case k_em_aarch64: return "/lib/ld-linux-aarch64.so.1";
  case k_em_arm: return "/lib/ld-linux-armhf.so.3";
  case k_em_ppc64: return "/lib64/ld64.so.2";
  default: return "/lib/ld-linux.so.2";
  }
}

std::optional<BinaryPlatform> find_32bit_platform(BinaryPlatform platform) {
  return platform.elf_machine == k_em_x86_64 ? std::optional(BinaryPlatform{k_em_386, 32}) : std::nullopt;
}

BinaryPlatform detect_native_platform(const FileSystem& files) {
  const std::array<BinaryPlatform, 3> platforms = {{{k_em_x86_64, 64}, {k_em_aarch64, 64}, {k_em_ppc64, 64}}};
  const BinaryPlatform* native_platform =
      find_first(platforms, [&](BinaryPlatform platform) { return files.exists(get_default_interpreter(platform)); });
  return native_platform != nullptr ? *native_platform : platforms.front();
}

} // namespace cuvet
