#pragma once

#include "facts/binary/elf_file.hpp"

#include <optional>

namespace cuvet {

/// Whether `elf` contains the CUDA runtime's string tables, as it does if it links the runtime statically.
bool contains_cuda_runtime(const ElfFile& elf);
/// The version that the runtime in this file would report. Works on stripped files, for x86-64 and 64-bit Arm.
std::optional<Version> read_runtime_version(const ElfFile& elf);

} // namespace cuvet
