// Everything here is read through the dynamic segment, as ld.so does, so a file with no section
// headers reads the same. The layouts are those of the System V ABI and the LSB's symbol versioning.

#include "facts/binary/elf_dynamic.hpp"

#include "facts/binary/elf_format.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

constexpr uint64_t k_max_dynamic_entries = 4096;
constexpr uint64_t k_max_dynamic_string_length = 65536;

struct SymbolVersionEntry {
  uint16_t index = 0;
  std::string_view version;
  /// Empty for a definition.
  std::string_view library;
  bool is_weak = false;
};

// The length is limited because many entries could otherwise share one huge string.
std::string_view read_dynamic_string(Bytes strings, uint64_t offset) {
  const Bytes remaining = strings.slice_from(offset);
  const std::string_view text =
      remaining.slice(0, std::min(remaining.size(), k_max_dynamic_string_length)).read_c_string(0);
  if (text.size() == remaining.size() || text.size() == k_max_dynamic_string_length) {
    throw Error("damaged: a name in the dynamic section has no end within {} bytes", k_max_dynamic_string_length);
  }
  return text;
}

// The version tables are linked lists. Each entry has the distance to the next at `next_field_offset`.
template <typename Visit>
void walk_version_list(Bytes entry, uint64_t next_field_offset, Visit visit) {
  while (!entry.empty()) {
    visit(entry);
    const uint32_t distance = entry.read_u32(next_field_offset);
    entry = distance == 0 ? Bytes() : entry.slice_from(distance);
  }
}

std::vector<SymbolVersionEntry> read_symbol_versions(const ElfFile& elf) {
  const Bytes strings = elf.get_dynamic_table(k_dt_strtab);
  std::vector<SymbolVersionEntry> versions;
  const auto add_version = [&](const SymbolVersionEntry& entry) {
    if (versions.size() == k_max_dynamic_entries) {
      throw Error("it has more than {} symbol versions", k_max_dynamic_entries);
    }
    versions.push_back(entry);
  };
  walk_version_list(elf.get_dynamic_table(k_dt_verdef), 16, [&](Bytes definition) {
    const Bytes auxiliary = definition.slice_from(definition.read_u32(12));
    add_version({.index = definition.read_u16(4), .version = read_dynamic_string(strings, auxiliary.read_u32(0))});
  });
  walk_version_list(elf.get_dynamic_table(k_dt_verneed), 12, [&](Bytes requirement) {
    walk_version_list(requirement.slice_from(requirement.read_u32(8)), 12, [&](Bytes version) {
      add_version({.index = version.read_u16(6),
                   .version = read_dynamic_string(strings, version.read_u32(8)),
                   .library = read_dynamic_string(strings, requirement.read_u32(4)),
                   .is_weak = (version.read_u16(4) & k_ver_flg_weak) != 0});
    });
  });
  return versions;
}

uint32_t compute_gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) {
    hash = hash * 33 + static_cast<uint8_t>(c);
  }
  return hash;
}

uint32_t compute_sysv_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4) + static_cast<uint8_t>(c);
    hash ^= (hash >> 24) & 0xf0;
  }
  return hash & 0x0fffffff;
}

} // namespace

Linkage read_linkage(const ElfFile& elf) {
  Linkage linkage{.is_dynamic = !elf.dynamic_entries.empty()};
  for (const ElfSegment& segment : elf.segments) {
    if (segment.type == k_pt_interp) {
      linkage.interpreter = segment.bytes.read_c_string(0);
    }
  }
  if (elf.dynamic_entries.size() > k_max_dynamic_entries) {
    throw Error("it has more than {} dynamic entries", k_max_dynamic_entries);
  }

  const Bytes strings = elf.get_dynamic_table(k_dt_strtab);
  for (const auto& [tag, value] : elf.dynamic_entries) {
    switch (tag) {
    case k_dt_needed: linkage.needed.emplace_back(read_dynamic_string(strings, value)); break;
    case k_dt_soname: linkage.soname = read_dynamic_string(strings, value); break;
    case k_dt_rpath: linkage.rpath = read_dynamic_string(strings, value); break;
    case k_dt_runpath: linkage.runpath = read_dynamic_string(strings, value); break;
    case k_dt_flags_1:
      linkage.has_nodeflib = (value & k_df_1_nodeflib) != 0;
      linkage.is_pie = (value & k_df_1_pie) != 0;
      break;
    default: break;
    }
  }
  if (linkage.runpath) {
    linkage.rpath.reset(); // ld.so ignores DT_RPATH if DT_RUNPATH is present.
  }

  for (const SymbolVersionEntry& entry : read_symbol_versions(elf)) {
    if (entry.library.empty()) {
      linkage.version_definitions.emplace_back(entry.version);
    } else if (!entry.is_weak) {
      linkage.version_requirements.push_back({std::string(entry.library), std::string(entry.version)});
    }
  }
  return linkage;
}

DynamicSymbols::DynamicSymbols(const ElfFile& elf)
    : m_pointer_size(elf.get_pointer_size()), m_gnu_hash(elf.get_dynamic_table(k_dt_gnu_hash)),
      m_sysv_hash(elf.get_dynamic_table(k_dt_hash)), m_symbol_versions(elf.get_dynamic_table(k_dt_versym)) {
  const Bytes strings = elf.get_dynamic_table(k_dt_strtab);
  m_symbols = {elf.get_dynamic_table(k_dt_symtab), strings, elf.is_64bit()};

  // No dynamic entry has the table's size. A non-empty GNU hash table has the index of its first symbol, which follows
  // the imports.
  if (!m_gnu_hash.empty() && m_gnu_hash.read_u32(4) > 1) {
    m_imports_end = m_gnu_hash.read_u32(4);
  } else if (!m_sysv_hash.empty()) {
    m_imports_end = m_sysv_hash.read_u32(4);
  } else if (const ElfSection* section = elf.find_section(".dynsym")) {
    m_imports_end = ElfSymbolTable(section->bytes, strings, elf.is_64bit()).size();
  }
  m_imports_end = std::min(m_imports_end, m_symbols.size());

  for (const SymbolVersionEntry& entry : read_symbol_versions(elf)) {
    const size_t index = entry.index & k_versym_version;
    m_versions.resize(std::max(m_versions.size(), index + 1));
    m_versions[index] = {entry.version, entry.library};
  }
}

DynamicSymbols::VersionName DynamicSymbols::get_symbol_version(uint64_t symbol_index) const {
  const size_t index = m_symbol_versions.empty() ? 0 : m_symbol_versions.read_u16(symbol_index * 2) & k_versym_version;
  return index > k_ver_ndx_global && index < m_versions.size() ? m_versions[index] : VersionName();
}

std::vector<ImportedSymbol> DynamicSymbols::collect_imports() const {
  std::vector<ImportedSymbol> imports;
  for (uint64_t index = 1; index < m_imports_end; ++index) {
    const ElfSymbol symbol = m_symbols.at(index);
    if (symbol.section_index == k_shn_undef && symbol.binding != k_stb_local) {
      const auto [version, library] = get_symbol_version(index);
      imports.push_back({m_symbols.get_name(symbol), version, library, symbol.binding == k_stb_weak});
    }
  }
  return imports;
}

std::optional<uint64_t> DynamicSymbols::match_symbol(uint64_t index, std::string_view name,
                                                     std::string_view version) const {
  const ElfSymbol symbol = m_symbols.at(index);
  if (symbol.section_index == k_shn_undef || symbol.binding == k_stb_local || m_symbols.get_name(symbol) != name) {
    return std::nullopt;
  }
  // An unversioned definition satisfies any reference.
  const std::string_view defined_version = get_symbol_version(index).version;
  if (!version.empty() && !defined_version.empty() && defined_version != version) {
    return std::nullopt;
  }
  return symbol.value;
}

std::optional<uint64_t> DynamicSymbols::find_by_gnu_hash(std::string_view name, std::string_view version) const {
  const uint64_t bucket_count = m_gnu_hash.read_u32(0);
  const uint64_t first_hashed_index = m_gnu_hash.read_u32(4);
  const Bytes buckets = m_gnu_hash.slice_from(16 + m_gnu_hash.read_u32(8) * m_pointer_size);
  const uint32_t hash = compute_gnu_hash(name);
  uint64_t index = bucket_count == 0 ? 0 : buckets.read_u32(hash % bucket_count * 4);
  if (index == 0 || index < first_hashed_index) {
    return std::nullopt;
  }
  // Each chain entry is a symbol's hash, with the lowest bit replaced by an end-of-chain flag.
  for (;; ++index) {
    const uint32_t chain_entry = buckets.read_u32((bucket_count + index - first_hashed_index) * 4);
    if ((chain_entry | 1) == (hash | 1)) {
      if (const auto address = match_symbol(index, name, version)) {
        return address;
      }
    }
    if ((chain_entry & 1) != 0) {
      return std::nullopt;
    }
  }
}

std::optional<uint64_t> DynamicSymbols::find_by_sysv_hash(std::string_view name, std::string_view version) const {
  const uint64_t bucket_count = m_sysv_hash.read_u32(0);
  uint64_t index = bucket_count == 0 ? 0 : m_sysv_hash.read_u32(8 + compute_sysv_hash(name) % bucket_count * 4);
  for (uint64_t step_count = 0; index != 0; index = m_sysv_hash.read_u32(8 + (bucket_count + index) * 4)) {
    if (++step_count > m_symbols.size()) {
      throw Error("damaged: its hash table of symbols has a loop");
    }
    if (const auto address = match_symbol(index, name, version)) {
      return address;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> DynamicSymbols::find_definition(std::string_view name, std::string_view version) const {
  if (!m_gnu_hash.empty()) {
    return find_by_gnu_hash(name, version);
  }
  return m_sysv_hash.empty() ? std::nullopt : find_by_sysv_hash(name, version);
}

} // namespace cuvet
