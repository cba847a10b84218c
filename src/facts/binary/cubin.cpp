// A cubin is an ELF file of SASS for one GPU architecture. It has two ABIs, distinguished by the ELF header's
// ABI version: 8 came with Blackwell in CUDA 12.8 and is used for every GPU from 13.0.
//
//                   up to 7                 8
//   architecture    e_flags, bits 0-7       e_flags, bits 8-15
//   suffix a        e_flags & 0x800         e_flags & 0x8; from 13.0, attribute 9 in .nv.compat
//   toolkit         e_version (120: 12.0)   the banner in .note.nv.tkinfo
//
// A family cubin (sm_100f) runs exactly where a plain one does, so the two are not distinguished.

#include "facts/binary/cubin.hpp"

#include "facts/binary/elf_format.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

bool has_cubin_abi_v8(const ElfFile& cubin) { return cubin.bytes.read_u8(k_ei_abiversion) >= 8; }

// Attributes are a format byte, an id byte and two bytes of value. In format 4, the value is the size of more data.
bool declares_exact_target(const ElfFile& cubin) {
  constexpr uint8_t k_sized_format = 4;
  constexpr uint8_t k_exact_target = 9;
  const ElfSection* section = cubin.find_section(".nv.compat");
  const Bytes attributes = section != nullptr ? section->bytes : Bytes();
  uint64_t offset = 0;
  while (attributes.contains_range(offset, 4)) {
    if (attributes.read_u8(offset + 1) == k_exact_target) {
      return attributes.read_u8(offset + 2) != 0;
    }
    const uint64_t data_size = attributes.read_u8(offset) == k_sized_format ? attributes.read_u16(offset + 2) : 0;
    offset += 4 + data_size;
  }
  return false;
}

Arch read_cubin_arch(const ElfFile& cubin) {
  int number = 0;
  bool is_exact = false;
  if (has_cubin_abi_v8(cubin)) {
    number = static_cast<int>((cubin.flags >> 8) & 0xff);
    is_exact = (cubin.flags & 0x8) != 0 || declares_exact_target(cubin);
  } else {
    number = static_cast<int>(cubin.flags & 0xff);
    // The suffix began with sm_90. The flag had another meaning before: cuBLAS sets it on sm_50 code.
    is_exact = (cubin.flags & 0x800) != 0 && number >= 90;
  }
  return {number, is_exact ? ArchSuffix::exact : ArchSuffix::none};
}

} // namespace

bool is_cubin(BinaryPlatform platform) { return platform.elf_machine == k_em_cuda; }

Module read_cubin(Bytes file, const ElfFile& cubin) {
  const Arch arch = read_cubin_arch(cubin);
  if (arch.number < 10 || cubin.sections.empty()) {
    throw Error("corrupt: a cubin has no architecture or no sections");
  }
  const uint64_t offset = file.get_slice_offset(cubin.bytes);
  const uint64_t size = cubin.bytes.size();
  return {
      .images = {{.kind = ImageKind::cubin, .arch = arch, .offset = offset, .size = size, .uncompressed_size = size}},
      .role = ModuleRole::explicitly_loaded,
      .is_standalone = true,
      .offset = offset};
}

ModuleContent read_cubin_content(const ElfFile& cubin) {
  constexpr uint8_t k_sto_cuda_entry = 0x10;
  ModuleContent content;
  const ElfSymbolTable symbols = cubin.get_symbol_table();
  for (uint64_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (symbol.type != k_stt_func || symbol.section_index == k_shn_undef) {
      continue;
    }
    if ((symbol.other & k_sto_cuda_entry) != 0) {
      content.kernels.emplace_back(symbols.get_name(symbol));
    } else if (symbol.binding == k_stb_global) {
      content.exports_functions = true;
    }
  }
  return content;
}

std::optional<Version> read_cubin_toolkit(const ElfFile& cubin) {
  if (!has_cubin_abi_v8(cubin)) {
    const bool is_plausible = cubin.version >= 30 && cubin.version < 1000;
    return is_plausible ? Version::parse(format("{}.{}", cubin.version / 10, cubin.version % 10)) : std::nullopt;
  }
  const ElfSection* note = cubin.find_section(".note.nv.tkinfo");
  return note != nullptr ? Version::parse_prefix(get_text_after(note->bytes.to_string_view(), "release "))
                         : std::nullopt;
}

} // namespace cuvet
