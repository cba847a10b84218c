#pragma once

#include "facts/binary/binary_info.hpp"
#include "facts/binary/elf_format.hpp"
#include "util/bytes.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

constexpr std::string_view k_elf_magic = "\177ELF";

struct ElfSection {
  std::string_view name;
  uint32_t type = 0;
  uint32_t link = 0;
  uint64_t flags = 0;
  uint64_t address = 0;
  /// Empty for a section that occupies no space in the file.
  Bytes bytes;
};

struct ElfSegment {
  uint32_t type = 0;
  uint32_t flags = 0;
  uint64_t address = 0;
  Bytes bytes;
};

struct ElfSymbol {
  uint32_t name_offset = 0;
  uint8_t type = 0;
  uint8_t binding = 0;
  uint8_t other = 0;
  uint16_t section_index = 0;
  uint64_t value = 0;
  uint64_t size = 0;
};

/// A symbol table and its string table.
class ElfSymbolTable {
public:
  ElfSymbolTable() = default;
  ElfSymbolTable(Bytes table, Bytes strings, bool is_64bit)
      : m_table(table), m_strings(strings), m_is_64bit(is_64bit) {}

  uint64_t size() const;
  ElfSymbol at(uint64_t index) const;
  std::string_view get_name(const ElfSymbol& symbol) const { return m_strings.read_c_string(symbol.name_offset); }

private:
  Bytes m_table;
  Bytes m_strings;
  bool m_is_64bit = true;
};

/// The tables of a little-endian ELF file, in one form for both ELF classes.
/// The constructor throws Error unless every section and segment is inside the file.
struct ElfFile {
  explicit ElfFile(Bytes file);

  bool is_64bit() const { return platform.bitness == 64; }
  uint64_t get_pointer_size() const { return is_64bit() ? 8 : 4; }
  uint64_t read_pointer(Bytes data, uint64_t offset) const {
    return is_64bit() ? data.read_u64(offset) : data.read_u32(offset);
  }

  const ElfSection* find_section(std::string_view name) const;
  std::optional<uint64_t> find_dynamic_value(int64_t tag) const;
  /// The bytes from `address` to the end of its segment. Throws Error if no segment contains it.
  Bytes slice_at_address(uint64_t address) const;
  /// The bytes from the address in the dynamic entry `tag` to the end of their segment; empty if there is no such
  /// entry.
  Bytes get_dynamic_table(int64_t tag) const;
  /// Empty if the file has no section of `section_type`, as after stripping.
  ElfSymbolTable get_symbol_table(uint32_t section_type = k_sht_symtab) const;
  /// If the file has no section headers, these two return all loadable segments.
  std::vector<Bytes> get_data_sections() const;
  std::vector<Bytes> get_code_sections() const;
  /// Searches the data sections backwards, because static libraries are linked last.
  bool contains_string_constant(std::string_view text) const;

  Bytes bytes;
  BinaryPlatform platform;
  uint16_t type = 0;
  uint32_t version = 0;
  uint32_t flags = 0;
  std::vector<ElfSection> sections;
  std::vector<ElfSegment> segments;
  std::vector<std::pair<int64_t, uint64_t>> dynamic_entries;
};

/// Returns nullopt unless `head` is the start of a little-endian ELF file.
std::optional<BinaryPlatform> read_elf_platform(Bytes head);

} // namespace cuvet
