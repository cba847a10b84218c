#pragma once

#include "facts/binary/elf_file.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The names and paths of CUDA libraries among a file's strings.
std::vector<std::string> find_cuda_library_names(const ElfFile& elf);
/// The names of CUDA DLLs among the strings in `data`, in lowercase.
std::vector<std::string> find_cuda_dll_names(Bytes data);
/// The library names that begin with `prefix` among the strings of a CUDA library that loads its own sublibraries.
std::vector<std::string> find_sublibrary_names(const ElfFile& elf, std::string_view prefix);

} // namespace cuvet
