#pragma once

#include "facts/binary/elf_dynamic.hpp"

#include <string_view>

namespace cuvet {

/// Reads a libcuda without loading it. `name` is the file name after resolving symlinks.
void read_driver_library(const ElfFile& elf, const DynamicSymbols& symbols, std::string_view name, Binary& binary);
/// The driver version in a name such as libcuda.so.580.178.04; nullopt for libcuda.so.1.1.
std::optional<Version> parse_driver_file_version(std::string_view name);

} // namespace cuvet
