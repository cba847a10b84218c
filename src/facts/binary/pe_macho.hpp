#pragma once

#include "facts/binary/binary_info.hpp"
#include "facts/binary/elf_format.hpp"
#include "facts/binary/header_reader.hpp"

#include <string_view>

namespace cuvet {

/// BinaryPlatform identifies the CPU architecture by its ELF e_machine value on every operating system.
inline BinaryPlatform make_binary_platform(OperatingSystem os, bool is_arm, bool is_64bit) {
  const uint16_t x86_machine = is_64bit ? k_em_x86_64 : k_em_386;
  return {is_arm ? k_em_aarch64 : x86_machine, is_64bit ? 64 : 32, os};
}

/// Reads a Windows executable or DLL whose file name is `name`.
void read_portable_executable(HeaderReader& reader, std::string_view name, Binary& binary);
/// Reads a macOS executable or library, or every slice of a universal file.
void read_mach_o(HeaderReader& reader, Binary& binary);

} // namespace cuvet
