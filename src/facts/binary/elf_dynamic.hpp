#pragma once

#include "facts/binary/elf_file.hpp"

#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

Linkage read_linkage(const ElfFile& elf);

struct ImportedSymbol {
  std::string_view name;
  /// The required version, and the library that defined it at link time; empty for an unversioned symbol.
  std::string_view version;
  std::string_view library;
  bool is_weak = false;
};

/// The dynamic symbol table. It holds views into the file, which must outlive it.
class DynamicSymbols {
public:
  explicit DynamicSymbols(const ElfFile& elf);

  std::vector<ImportedSymbol> collect_imports() const;
  /// The address of the definition that ld.so would bind a reference to. An empty `version` matches any.
  std::optional<uint64_t> find_definition(std::string_view name, std::string_view version = {}) const;

private:
  struct VersionName {
    std::string_view version;
    std::string_view library;
  };

  VersionName get_symbol_version(uint64_t symbol_index) const;
  std::optional<uint64_t> match_symbol(uint64_t index, std::string_view name, std::string_view version) const;
  std::optional<uint64_t> find_by_gnu_hash(std::string_view name, std::string_view version) const;
  std::optional<uint64_t> find_by_sysv_hash(std::string_view name, std::string_view version) const;

  ElfSymbolTable m_symbols;
  uint64_t m_imports_end = 0;
  uint64_t m_pointer_size;
  Bytes m_gnu_hash;
  Bytes m_sysv_hash;
  Bytes m_symbol_versions;
  std::vector<VersionName> m_versions;
};

} // namespace cuvet
