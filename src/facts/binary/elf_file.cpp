#include "facts/binary/elf_file.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

template <typename Entry>
Bytes slice_elf_table(Bytes file, uint64_t offset, uint64_t count, uint64_t entry_size) {
  if (count > file.size() || (count != 0 && entry_size != sizeof(Entry))) {
    throw Error("damaged: an ELF table has {} entries of {} bytes", count, entry_size);
  }
  return count == 0 ? Bytes() : file.slice(offset, count * sizeof(Entry));
}

template <typename Shdr>
Bytes slice_section_content(Bytes file, const Shdr& header) {
  if (header.sh_type == k_sht_null || header.sh_type == k_sht_nobits) {
    return {};
  }
  // Some processor-specific sections of a cubin describe GPU memory, and occupy no space in the file either.
  if (header.sh_type >= k_sht_loproc && !file.contains_range(header.sh_offset, header.sh_size)) {
    return {};
  }
  return file.slice(header.sh_offset, header.sh_size);
}

template <typename Layout>
void read_elf_sections(ElfFile& elf, const typename Layout::Ehdr& header) {
  using Shdr = typename Layout::Shdr;
  if (header.e_shoff == 0) {
    return;
  }
  // With more than 65,279 sections, the first section header has the count and the index of the name table.
  const auto first_section = elf.bytes.read<Shdr>(header.e_shoff);
  const uint64_t count = header.e_shnum != 0 ? uint64_t{header.e_shnum} : uint64_t{first_section.sh_size};
  const uint64_t names_index = header.e_shstrndx == k_shn_xindex ? uint64_t{first_section.sh_link} : header.e_shstrndx;
  const Bytes table = slice_elf_table<Shdr>(elf.bytes, header.e_shoff, count, header.e_shentsize);
  const Bytes names = slice_section_content(elf.bytes, table.read<Shdr>(names_index * sizeof(Shdr)));
  elf.sections.reserve(count);
  for (uint64_t offset = 0; offset < table.size(); offset += sizeof(Shdr)) {
    const auto entry = table.read<Shdr>(offset);
    elf.sections.push_back({names.read_c_string(entry.sh_name), entry.sh_type, entry.sh_link, entry.sh_flags,
                            entry.sh_addr, slice_section_content(elf.bytes, entry)});
  }
}

template <typename Layout>
void read_elf_segments(ElfFile& elf, const typename Layout::Ehdr& header) {
  using Phdr = typename Layout::Phdr;
  using Dyn = typename Layout::Dyn;
  const Bytes table = slice_elf_table<Phdr>(elf.bytes, header.e_phoff, header.e_phnum, header.e_phentsize);
  // A separate debug file keeps the program headers, but not the content of the segments.
  const bool is_debug_file = find_first(
      elf.sections, [](const ElfSection& section) { return section.name == ".text" && section.type == k_sht_nobits; });
  if (is_debug_file || header.e_machine == k_em_cuda) {
    return;
  }
  for (uint64_t offset = 0; offset < table.size(); offset += sizeof(Phdr)) {
    const auto entry = table.read<Phdr>(offset);
    const Bytes content = entry.p_filesz == 0 ? Bytes() : elf.bytes.slice(entry.p_offset, entry.p_filesz);
    elf.segments.push_back({entry.p_type, entry.p_flags, entry.p_vaddr, content});
  }

  const auto* dynamic =
      find_first(elf.segments, [](const ElfSegment& segment) { return segment.type == k_pt_dynamic; });
  if (dynamic == nullptr) {
    return;
  }
  for (uint64_t offset = 0; dynamic->bytes.contains_range(offset, sizeof(Dyn)); offset += sizeof(Dyn)) {
    const auto entry = dynamic->bytes.template read<Dyn>(offset);
    if (entry.d_tag == k_dt_null) {
      break;
    }
    elf.dynamic_entries.emplace_back(entry.d_tag, entry.d_val);
  }
}

template <typename Layout>
void read_elf_tables(ElfFile& elf) {
  const auto header = elf.bytes.read<typename Layout::Ehdr>(0);
  elf.type = header.e_type;
  elf.version = header.e_version;
  elf.flags = header.e_flags;
  read_elf_sections<Layout>(elf, header);
  read_elf_segments<Layout>(elf, header);
}

template <typename Layout>
ElfSymbol read_elf_symbol(Bytes table, uint64_t index) {
  const auto entry = table.read<typename Layout::Sym>(index * sizeof(typename Layout::Sym));
  return {.name_offset = entry.st_name,
          .type = static_cast<uint8_t>(entry.st_info & 0xf),
          .binding = static_cast<uint8_t>(entry.st_info >> 4),
          .other = entry.st_other,
          .section_index = entry.st_shndx,
          .value = entry.st_value,
          .size = entry.st_size};
}

template <typename Predicate>
std::vector<Bytes> collect_section_bytes(const ElfFile& elf, Predicate is_selected) {
  std::vector<Bytes> contents;
  for (const ElfSection& section : elf.sections) {
    if (is_selected(section)) {
      contents.push_back(section.bytes);
    }
  }
  for (const ElfSegment& segment : elf.segments) {
    if (elf.sections.empty() && segment.type == k_pt_load) {
      contents.push_back(segment.bytes);
    }
  }
  return contents;
}

} // namespace

std::string BinaryPlatform::to_string() const {
  if (!is_elf()) {
    return format("{} {}", BinaryPlatform{elf_machine, bitness}.to_string(),
                  os == OperatingSystem::windows ? "Windows" : "macOS");
  }
  switch (elf_machine) {
  case k_em_x86_64: return bitness == 64 ? "x86-64" : "x32";
  case k_em_386: return "32-bit x86";
  case k_em_aarch64: return "64-bit Arm";
  case k_em_arm: return "32-bit Arm";
  case k_em_ppc64: return "64-bit POWER";
  default: return format("{}-bit ELF machine {}", bitness, elf_machine);
  }
}

std::optional<BinaryPlatform> read_elf_platform(Bytes head) {
  constexpr uint64_t k_machine_offset = 18;
  if (!head.starts_with(k_elf_magic) || !head.contains_range(k_machine_offset, 2) ||
      head.read_u8(k_ei_data) != k_elfdata2lsb) {
    return std::nullopt;
  }
  const uint8_t elf_class = head.read_u8(k_ei_class);
  if (elf_class != k_elfclass32 && elf_class != k_elfclass64) {
    return std::nullopt;
  }
  return BinaryPlatform{head.read_u16(k_machine_offset), elf_class == k_elfclass64 ? 64 : 32};
}

uint64_t ElfSymbolTable::size() const {
  return m_table.size() / (m_is_64bit ? sizeof(Elf64Layout::Sym) : sizeof(Elf32Layout::Sym));
}

ElfSymbol ElfSymbolTable::at(uint64_t index) const {
  return m_is_64bit ? read_elf_symbol<Elf64Layout>(m_table, index) : read_elf_symbol<Elf32Layout>(m_table, index);
}

ElfFile::ElfFile(Bytes file) : bytes(file), platform(read_elf_platform(file).value_or(BinaryPlatform())) {
  if (platform.bitness == 0) {
    throw Error("cut off or damaged: no valid ELF header");
  }
  if (is_64bit()) {
    read_elf_tables<Elf64Layout>(*this);
  } else {
    read_elf_tables<Elf32Layout>(*this);
  }
}

const ElfSection* ElfFile::find_section(std::string_view name) const {
  return find_first(sections, [&](const ElfSection& candidate) { return candidate.name == name; });
}

std::optional<uint64_t> ElfFile::find_dynamic_value(int64_t tag) const {
  const auto* entry = find_last(dynamic_entries, [&](const auto& candidate) { return candidate.first == tag; });
  return entry != nullptr ? std::optional(entry->second) : std::nullopt;
}

Bytes ElfFile::slice_at_address(uint64_t address) const {
  for (const ElfSegment& segment : segments) {
    if (segment.type == k_pt_load && address >= segment.address && address - segment.address < segment.bytes.size()) {
      return segment.bytes.slice_from(address - segment.address);
    }
  }
  throw Error("damaged: no segment holds the address {:#x}", address);
}

Bytes ElfFile::get_dynamic_table(int64_t tag) const {
  const auto address = find_dynamic_value(tag);
  return address ? slice_at_address(*address) : Bytes();
}

ElfSymbolTable ElfFile::get_symbol_table(uint32_t section_type) const {
  const auto* table = find_first(sections, [&](const ElfSection& section) { return section.type == section_type; });
  if (table == nullptr || table->link >= sections.size()) {
    return {};
  }
  return {table->bytes, sections[table->link].bytes, is_64bit()};
}

std::vector<Bytes> ElfFile::get_data_sections() const {
  // mold keeps strings in a separate section, ".rodata.str".
  return collect_section_bytes(
      *this, [](const ElfSection& section) { return section.name.starts_with(".rodata") || section.name == ".data"; });
}

bool ElfFile::contains_string_constant(std::string_view text) const {
  return std::ranges::any_of(get_data_sections(), [text](Bytes data) { return data.find_last(text).has_value(); });
}

std::vector<Bytes> ElfFile::get_code_sections() const {
  return collect_section_bytes(*this, [](const ElfSection& section) { return section.name == ".text"; });
}

} // namespace cuvet
