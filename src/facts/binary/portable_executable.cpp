// The u32 at offset 60 of a PE file is the offset of these, in order:
//
//   file header       0 "PE\0\0"   4 u16 machine   6 u16 section count   20 u16 optional header size   22 u16 flags
//   optional header   0 u16 magic; from 96 (PE32) or 112 (PE32+), the data directories: u32 address, u32 size
//   section headers   0 name   8 u32 virtual size   12 u32 address   16 u32 size in the file   20 u32 file offset
//
// Addresses are relative virtual addresses (RVAs). Section names are truncated to 8 characters, so nvcc's .nv_fatbin
// is .nv_fatb. An import table is an array of entries that ends at one whose name address is 0.

#include "facts/binary/device_code.hpp"
#include "facts/binary/dlopen_names.hpp"
#include "facts/binary/pe_macho.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr uint64_t k_pe_file_header_size = 24;
constexpr uint64_t k_pe_section_header_size = 40;
constexpr uint16_t k_pe32_plus_magic = 0x20b;
constexpr uint16_t k_image_file_dll = 0x2000;
// ARM64, ARM64EC and ARM64X.
constexpr std::array<uint16_t, 3> k_pe_arm64_machines = {0xaa64, 0xa641, 0xa64e};

struct ImportTableLayout {
  uint64_t data_directory_index;
  uint64_t entry_size;
  /// Of the field that has the address of the DLL's name.
  uint64_t name_offset;
};

constexpr ImportTableLayout k_import_table = {.data_directory_index = 1, .entry_size = 20, .name_offset = 12};
constexpr ImportTableLayout k_delay_import_table = {.data_directory_index = 13, .entry_size = 32, .name_offset = 4};

struct PeSection {
  std::string_view name;
  uint64_t address = 0;
  Bytes bytes;
};

bool is_pe32_plus(Bytes optional_header) { return optional_header.read_u16(0) == k_pe32_plus_magic; }

std::vector<PeSection> read_pe_sections(Bytes file, Bytes table, uint64_t count) {
  std::vector<PeSection> sections;
  for (uint64_t index = 0; index < count; ++index) {
    const Bytes header = table.slice(index * k_pe_section_header_size, k_pe_section_header_size);
    const Bytes padded_content = file.slice(header.read_u32(20), header.read_u32(16));
    const uint64_t size = std::min<uint64_t>(header.read_u32(8), padded_content.size());
    sections.push_back({header.slice(0, 8).read_c_string(0), header.read_u32(12), padded_content.slice(0, size)});
  }
  return sections;
}

Bytes slice_at_rva(const std::vector<PeSection>& sections, uint64_t address) {
  for (const PeSection& section : sections) {
    if (address - section.address < section.bytes.size()) {
      return section.bytes.slice_from(address - section.address);
    }
  }
  throw Error("truncated or corrupt: no section contains the address {:#x}", address);
}

std::vector<std::string> read_imported_dll_names(const std::vector<PeSection>& sections, Bytes optional_header,
                                                 const ImportTableLayout& layout) {
  constexpr size_t k_max_import_count = 4096;
  constexpr size_t k_max_dll_name_length = 260;
  const uint64_t directory_offset = (is_pe32_plus(optional_header) ? 112 : 96) + (8 * layout.data_directory_index);
  if (!optional_header.contains_range(directory_offset, 8) || optional_header.read_u32(directory_offset) == 0) {
    return {};
  }
  const Bytes entries = slice_at_rva(sections, optional_header.read_u32(directory_offset));
  std::vector<std::string> names;
  for (uint64_t offset = layout.name_offset; entries.read_u32(offset) != 0; offset += layout.entry_size) {
    if (offset / layout.entry_size >= k_max_import_count) {
      throw Error("it imports from more DLLs than the limit of {}", k_max_import_count);
    }
    const std::string_view name = slice_at_rva(sections, entries.read_u32(offset)).read_c_string(0);
    append_unique(names, to_lowercase(name.substr(0, k_max_dll_name_length)));
  }
  return names;
}

void read_runtime_loaded_dlls(Bytes data, const std::vector<std::string>& delay_loaded_dlls, Binary& binary) {
  if (binary.library != nullptr && binary.library->dlopen_prefix.empty()) {
    return;
  }
  for (const std::string& name : find_cuda_dll_names(data)) {
    if (contains_value(binary.linkage.needed, name) || name == binary.linkage.soname) {
      continue;
    }
    const bool is_loaded = binary.library != nullptr
                               ? to_unix_library_name(name).starts_with(binary.library->dlopen_prefix)
                               : data.find("LoadLibrary") || contains_value(delay_loaded_dlls, name);
    if (is_loaded) {
      append_unique(binary.dlopen_names, name);
    }
  }
}

bool is_runtime_dll(const std::string& name) { return get_library_stem(to_unix_library_name(name)) == "libcudart"; }

} // namespace

void read_portable_executable(HeaderReader& reader, std::string_view name, Binary& binary) {
  const Bytes file = reader.get_file_bytes();
  const Bytes header = file.slice_from(file.read_u32(60));
  if (!header.starts_with({"PE\0\0", 4})) {
    throw Error("truncated or corrupt: it has no PE header");
  }
  const Bytes optional_header = header.slice(k_pe_file_header_size, header.read_u16(20));
  const bool is_64bit = is_pe32_plus(optional_header);
  const std::vector<PeSection> sections =
      read_pe_sections(file, header.slice_from(k_pe_file_header_size + optional_header.size()), header.read_u16(6));
  const bool is_arm = contains_value(k_pe_arm64_machines, header.read_u16(4));
  binary.platform = make_binary_platform(OperatingSystem::windows, is_arm, is_64bit);
  binary.kind = FileKind::program;
  if ((header.read_u16(22) & k_image_file_dll) != 0) {
    binary.kind = FileKind::library;
    binary.library = find_library(name);
    binary.linkage.soname = to_lowercase(name);
  }
  binary.linkage.needed = read_imported_dll_names(sections, optional_header, k_import_table);
  binary.is_python_extension = to_lowercase(name).ends_with(".pyd");
  const auto delay_loaded_dlls = read_imported_dll_names(sections, optional_header, k_delay_import_table);

  for (const PeSection& section : sections) {
    if (section.name == ".nv_fatb") {
      read_fatbin_sequence(reader, section.bytes, ModuleRole::registered, binary);
    } else if (section.name == "__nv_rel") {
      read_fatbin_sequence(reader, section.bytes, ModuleRole::relocatable, binary);
    } else if (section.name == ".rdata" || section.name == ".idata") {
      read_runtime_loaded_dlls(section.bytes, delay_loaded_dlls, binary);
    }
  }
  // runtime_version cannot be read from MSVC's code, so it stays unset and toolkit_version is used instead.
  binary.contains_runtime = binary.library == nullptr && !binary.modules.empty() &&
                            std::ranges::none_of(binary.linkage.needed, is_runtime_dll) &&
                            std::ranges::none_of(delay_loaded_dlls, is_runtime_dll);
  if (binary.contains_runtime) {
    std::erase_if(binary.dlopen_names, is_libcuda);
  }
}

} // namespace cuvet
