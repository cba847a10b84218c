#pragma once

#include "facts/binary/elf_file.hpp"

#include <string_view>

namespace cuvet {

/// Adds the linkage and the CUDA usage of an executable or shared library to `binary`. Ignores other ELF types.
void read_loadable_elf(const ElfFile& elf, std::string_view name, Binary& binary);

} // namespace cuvet
