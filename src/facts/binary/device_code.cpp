// nvcc gives each source file a fatbin in .nv_fatbin, or in __nv_relfatbin under separate compilation, and a wrapper
// in .nvFatBinSegment through which the runtime registers it:
//
//   u32 magic, u32 version, pointer to the fatbin, pointer
//
// Version 2 marks the fatbin of the device link step; its second pointer lists the relocatable fatbins linked into it.
// A file with fatbins and no wrappers (cuFFT 12) loads them explicitly, if at all.

#include "facts/binary/device_code.hpp"

#include "facts/binary/cubin.hpp"
#include "facts/binary/fatbin.hpp"
#include "facts/binary/ptx.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <set>
#include <span>

namespace cuvet {
namespace {

// GNU ld stores a pointer in the section. Other linkers leave zero there and keep the value in the relocation.
std::map<uint64_t, uint64_t> read_relocated_pointers(const ElfFile& elf, const ElfSection& section) {
  const uint64_t pointer_size = elf.get_pointer_size();
  const Bytes table = elf.get_dynamic_table(k_dt_rela).slice(0, elf.find_dynamic_value(k_dt_relasz).value_or(0));
  std::map<uint64_t, uint64_t> pointers;
  for (uint64_t offset = 0; table.contains_range(offset, 3 * pointer_size); offset += 3 * pointer_size) {
    const uint64_t section_offset = elf.read_pointer(table, offset) - section.address;
    if (section_offset < section.bytes.size()) {
      pointers[section_offset] = elf.read_pointer(table, offset + 2 * pointer_size);
    }
  }
  return pointers;
}

std::set<uint64_t> collect_device_link_addresses(const ElfFile& elf, const ElfSection& wrappers) {
  constexpr uint32_t k_device_link_version = 2;
  const uint64_t wrapper_size = 8 + 2 * elf.get_pointer_size();
  std::optional<std::map<uint64_t, uint64_t>> relocated_pointers;
  std::set<uint64_t> addresses;
  for (uint64_t offset = 0; wrappers.bytes.contains_range(offset, wrapper_size); offset += wrapper_size) {
    if (wrappers.bytes.read_u32(offset + 4) != k_device_link_version) {
      continue;
    }
    uint64_t address = elf.read_pointer(wrappers.bytes, offset + 8);
    if (address == 0) {
      if (!relocated_pointers) {
        relocated_pointers = read_relocated_pointers(elf, wrappers);
      }
      address = (*relocated_pointers)[offset + 8];
    }
    addresses.insert(address);
  }
  return addresses;
}

// Calls `read_module` at each occurrence of `marker`. It returns the number of bytes to skip, or 0 for a false match.
template <typename ReadModule>
void scan_for_modules(Bytes data, std::string_view marker, ReadModule read_module) {
  constexpr int k_max_false_matches = 4096;
  int false_match_count = 0;
  std::optional<uint64_t> offset = data.find(marker);
  while (offset && false_match_count < k_max_false_matches) {
    uint64_t length = 0;
    try {
      length = read_module(data.slice_from(*offset));
    } catch (const Error&) {
      length = 0;
    }
    if (length == 0) {
      ++false_match_count;
    }
    offset = data.find(marker, *offset + std::max<uint64_t>(length, 1));
  }
}

// The two functions below append the module at the beginning of `start`, a slice of `file`, and return its length.

uint64_t read_embedded_cubin(Bytes file, Bytes start, std::vector<Module>& modules) {
  if (!is_cubin(read_elf_platform(start).value_or(BinaryPlatform()))) {
    return 0;
  }
  // A cubin does not record its size, but its header tables come last.
  const auto header = start.read<Elf64Layout::Ehdr>(0);
  const uint64_t sections_end = header.e_shoff + uint64_t{header.e_shentsize} * header.e_shnum;
  const uint64_t segments_end = header.e_phoff + uint64_t{header.e_phentsize} * header.e_phnum;
  const ElfFile cubin(start.slice(0, std::max(sections_end, segments_end)));
  modules.push_back(read_cubin(file, cubin));
  return cubin.bytes.size();
}

uint64_t read_embedded_ptx(Bytes file, Bytes start, std::vector<Module>& modules) {
  // Rust and Go strings have no NUL terminator, so the text may be followed directly by other data or more PTX.
  const Bytes text = start.slice(0, start.find(".version ", 1).value_or(start.size()));
  const std::string_view terminated_text = text.read_c_string(0);
  const Bytes ptx(terminated_text.substr(0, terminated_text.rfind("\n}") + 2));
  if (auto module = read_ptx(file, ptx); module && read_ptx_content(ptx.to_string_view()).can_contain_kernels()) {
    modules.push_back(std::move(*module));
  }
  return text.size();
}

// "tmpxft_00002328_00000000-6_solver.compute_90.cudafe1.cpp" is derived from solver.cu.
std::string derive_cuda_source_name(std::string_view name) {
  if (!name.ends_with(".cudafe1.cpp")) {
    return std::string(name.ends_with(".cu") ? name : "");
  }
  if (name.starts_with("tmpxft_")) {
    name = get_text_after(get_text_after(name, "-"), "_");
  }
  return std::string(name.substr(0, std::min(name.rfind(".compute_"), name.rfind(".cudafe1")))) + ".cu";
}

} // namespace

void read_fatbin_sequence(HeaderReader& reader, Bytes sequence, ModuleRole role, Binary& binary) {
  Bytes remaining = sequence;
  while (!remaining.empty()) {
    const Bytes head = reader.read_prefix(remaining);
    if (const size_t padding_size = head.to_string_view().find_first_not_of('\0'); padding_size != 0) {
      remaining = remaining.slice_from(std::min<uint64_t>(padding_size, head.size()));
      continue;
    }
    if (!head.starts_with(k_fatbin_magic)) {
      binary.unsupported_container = head.starts_with(k_legacy_fatbin_magic) ? "the container of toolkits before 4.0"
                                                                             : "an unknown or corrupt container";
      return;
    }
    const Bytes fatbin = slice_fatbin(reader, remaining);
    binary.modules.push_back(read_fatbin(reader, fatbin));
    binary.modules.back().role = role;
    remaining = remaining.slice_from(fatbin.size());
  }
}

void read_device_sections(HeaderReader& reader, const ElfFile& elf, Binary& binary) {
  const ElfSection* wrappers = elf.find_section(".nvFatBinSegment");
  const size_t initial_module_count = binary.modules.size();
  const auto device_link_addresses =
      wrappers != nullptr ? collect_device_link_addresses(elf, *wrappers) : std::set<uint64_t>();
  for (const ElfSection& section : elf.sections) {
    if (section.name == "__nv_relfatbin") {
      read_fatbin_sequence(reader, section.bytes, ModuleRole::relocatable, binary);
    } else if (section.name == ".nv_fatbin") {
      const size_t section_module_index = binary.modules.size();
      read_fatbin_sequence(reader, section.bytes,
                           wrappers != nullptr ? ModuleRole::registered : ModuleRole::explicitly_loaded, binary);
      const uint64_t section_offset = reader.get_file_bytes().get_slice_offset(section.bytes);
      for (Module& module : std::span(binary.modules).subspan(section_module_index)) {
        if (device_link_addresses.contains(section.address + module.offset - section_offset)) {
          module.role = ModuleRole::device_linked;
        }
      }
    } else if (section.name == ".llvm.offloading" && section.bytes.find("nvptx")) {
      binary.unsupported_container = "LLVM's offloading container";
    }
  }
  if (wrappers != nullptr && !wrappers->bytes.empty() && binary.modules.size() == initial_module_count &&
      binary.unsupported_container.empty()) {
    binary.unsupported_container = "an unknown container";
  }
}

std::vector<Module> find_embedded_modules(const ElfFile& elf) {
  const Bytes file = elf.bytes;
  HeaderReader reader({file});
  std::vector<Module> modules;
  for (const Bytes data : elf.get_data_sections()) {
    std::vector<Module> fatbins;
    std::map<uint64_t, uint64_t> fatbin_starts_by_end;
    scan_for_modules(data, k_fatbin_magic, [&](Bytes start) {
      const Bytes fatbin = slice_fatbin(reader, start);
      Module& module = fatbins.emplace_back(read_fatbin(reader, fatbin));
      module.role = ModuleRole::explicitly_loaded;
      fatbin_starts_by_end[module.offset + fatbin.size()] = module.offset;
      return fatbin.size();
    });

    // A cubin or PTX inside a fatbin is not a separate module.
    const auto scan_outside_fatbins = [&](std::string_view marker, auto read_module) {
      scan_for_modules(data, marker, [&](Bytes start) -> uint64_t {
        const uint64_t offset = file.get_slice_offset(start);
        const auto range = fatbin_starts_by_end.upper_bound(offset);
        if (range != fatbin_starts_by_end.end() && range->second <= offset) {
          return range->first - offset;
        }
        return read_module(file, start, modules);
      });
    };
    scan_outside_fatbins(k_elf_magic, read_embedded_cubin);
    scan_outside_fatbins(".version ", read_embedded_ptx);
    append_all(modules, std::move(fatbins));
  }
  std::erase_if(modules, [](const Module& module) { return module.images.empty(); });
  return modules;
}

std::map<uint64_t, std::string> read_module_sources(const ElfFile& elf) {
  // Each source file's local symbols follow its STT_FILE symbol, and include fatbinData.
  std::map<uint64_t, std::string> sources;
  const ElfSymbolTable symbols = elf.get_symbol_table();
  std::string_view source_name;
  for (uint64_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (symbol.type == k_stt_file) {
      source_name = symbols.get_name(symbol);
    } else if (symbol.type == k_stt_notype && symbol.section_index < elf.sections.size() &&
               symbols.get_name(symbol) == "fatbinData") {
      const ElfSection& section = elf.sections[symbol.section_index];
      if (!section.bytes.empty()) {
        sources[elf.bytes.get_slice_offset(section.bytes) + symbol.value - section.address] =
            derive_cuda_source_name(source_name);
      }
    }
  }
  return sources;
}

} // namespace cuvet
