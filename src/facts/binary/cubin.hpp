#pragma once

#include "facts/binary/elf_file.hpp"
#include "facts/binary/module_content.hpp"

namespace cuvet {

bool is_cubin(BinaryPlatform platform);
/// Reads a cubin that is not in a fatbin. `cubin.bytes` must be a slice of `file`.
Module read_cubin(Bytes file, const ElfFile& cubin);
ModuleContent read_cubin_content(const ElfFile& cubin);
std::optional<Version> read_cubin_toolkit(const ElfFile& cubin);

} // namespace cuvet
