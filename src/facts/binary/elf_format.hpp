// The parts of the ELF format that cuvet reads. Names follow the System V ABI, in lowercase: k_dt_needed is DT_NEEDED.
// <elf.h> is not used because Windows and macOS lack it.

#pragma once

#include <array>
#include <cstdint>

namespace cuvet {

// Offsets and values in e_ident.
constexpr uint64_t k_ei_class = 4;
constexpr uint64_t k_ei_data = 5;
constexpr uint64_t k_ei_abiversion = 8;
constexpr uint8_t k_elfclass32 = 1;
constexpr uint8_t k_elfclass64 = 2;
constexpr uint8_t k_elfdata2lsb = 1;

// e_type
constexpr uint16_t k_et_exec = 2;
constexpr uint16_t k_et_dyn = 3;

// e_machine
constexpr uint16_t k_em_386 = 3;
constexpr uint16_t k_em_ppc64 = 21;
constexpr uint16_t k_em_arm = 40;
constexpr uint16_t k_em_x86_64 = 62;
constexpr uint16_t k_em_aarch64 = 183;
constexpr uint16_t k_em_cuda = 190;

// Section indexes, types and flags.
constexpr uint16_t k_shn_undef = 0;
constexpr uint16_t k_shn_xindex = 0xffff;
constexpr uint32_t k_sht_null = 0;
constexpr uint32_t k_sht_symtab = 2;
constexpr uint32_t k_sht_nobits = 8;
constexpr uint32_t k_sht_dynsym = 11;
constexpr uint32_t k_sht_loproc = 0x70000000;
constexpr uint64_t k_shf_compressed = 0x800;

// p_type
constexpr uint32_t k_pt_load = 1;
constexpr uint32_t k_pt_dynamic = 2;
constexpr uint32_t k_pt_interp = 3;

// Symbol bindings and types.
constexpr uint8_t k_stb_local = 0;
constexpr uint8_t k_stb_global = 1;
constexpr uint8_t k_stb_weak = 2;
constexpr uint8_t k_stt_notype = 0;
constexpr uint8_t k_stt_func = 2;
constexpr uint8_t k_stt_file = 4;

// Dynamic tags, and the flags of DT_FLAGS_1.
constexpr int64_t k_dt_null = 0;
constexpr int64_t k_dt_needed = 1;
constexpr int64_t k_dt_hash = 4;
constexpr int64_t k_dt_strtab = 5;
constexpr int64_t k_dt_symtab = 6;
constexpr int64_t k_dt_rela = 7;
constexpr int64_t k_dt_relasz = 8;
constexpr int64_t k_dt_soname = 14;
constexpr int64_t k_dt_rpath = 15;
constexpr int64_t k_dt_runpath = 29;
constexpr int64_t k_dt_gnu_hash = 0x6ffffef5;
constexpr int64_t k_dt_versym = 0x6ffffff0;
constexpr int64_t k_dt_flags_1 = 0x6ffffffb;
constexpr int64_t k_dt_verdef = 0x6ffffffc;
constexpr int64_t k_dt_verneed = 0x6ffffffe;
constexpr uint64_t k_df_1_nodeflib = 0x800;
constexpr uint64_t k_df_1_pie = 0x8000000;

// Symbol versioning.
constexpr uint16_t k_ver_flg_weak = 2;
constexpr uint16_t k_ver_ndx_global = 1;
constexpr uint16_t k_versym_version = 0x7fff;

// Read these structures with Bytes::read, which copies them: an ELF file in an archive or a fatbin may be unaligned.

template <typename Word>
struct ElfFileHeader {
  std::array<uint8_t, 16> e_ident;
  uint16_t e_type, e_machine;
  uint32_t e_version;
  Word e_entry, e_phoff, e_shoff;
  uint32_t e_flags;
  uint16_t e_ehsize, e_phentsize, e_phnum, e_shentsize, e_shnum, e_shstrndx;
};

template <typename Word>
struct ElfSectionHeader {
  uint32_t sh_name, sh_type;
  Word sh_flags, sh_addr, sh_offset, sh_size;
  uint32_t sh_link, sh_info;
  Word sh_addralign, sh_entsize;
};

struct Elf32Layout {
  using Ehdr = ElfFileHeader<uint32_t>;
  using Shdr = ElfSectionHeader<uint32_t>;
  struct Phdr {
    uint32_t p_type, p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_flags, p_align;
  };
  struct Sym {
    uint32_t st_name, st_value, st_size;
    uint8_t st_info, st_other;
    uint16_t st_shndx;
  };
  struct Dyn {
    int32_t d_tag;
    uint32_t d_val;
  };
};

struct Elf64Layout {
  using Ehdr = ElfFileHeader<uint64_t>;
  using Shdr = ElfSectionHeader<uint64_t>;
  struct Phdr {
    uint32_t p_type, p_flags;
    uint64_t p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align;
  };
  struct Sym {
    uint32_t st_name;
    uint8_t st_info, st_other;
    uint16_t st_shndx;
    uint64_t st_value, st_size;
  };
  struct Dyn {
    int64_t d_tag;
    uint64_t d_val;
  };
};

static_assert(sizeof(Elf32Layout::Ehdr) == 52 && sizeof(Elf64Layout::Ehdr) == 64);
static_assert(sizeof(Elf32Layout::Shdr) == 40 && sizeof(Elf64Layout::Shdr) == 64);
static_assert(sizeof(Elf32Layout::Phdr) == 32 && sizeof(Elf64Layout::Phdr) == 56);
static_assert(sizeof(Elf32Layout::Sym) == 16 && sizeof(Elf64Layout::Sym) == 24);

} // namespace cuvet
