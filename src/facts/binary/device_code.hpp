#pragma once

#include "facts/binary/elf_file.hpp"
#include "facts/binary/header_reader.hpp"

#include <map>
#include <string>
#include <vector>

namespace cuvet {

/// Adds the consecutive fatbins in `sequence`, a slice of the file.
void read_fatbin_sequence(HeaderReader& reader, Bytes sequence, ModuleRole role, Binary& binary);
/// Adds the device code in the sections of `elf`, which is the whole file or an archive member.
void read_device_sections(HeaderReader& reader, const ElfFile& elf, Binary& binary);
/// Finds fatbins, cubins and PTX in the data sections.
std::vector<Module> find_embedded_modules(const ElfFile& elf);
/// Maps the file offset of each fatbin to its source file name, if the symbol table has it.
std::map<uint64_t, std::string> read_module_sources(const ElfFile& elf);

} // namespace cuvet
