#pragma once

#include "facts/binary/elf_file.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace cuvet {

/// An unknown field is empty or 0.
struct SourceLocation {
  /// The mangled name.
  std::string function;
  std::string file;
  int line = 0;
};

/// Maps code addresses to source lines. In a build without libdw (CUVET_DWARF=OFF), it finds nothing.
class DwarfReader {
public:
  /// The bytes of `elf` must outlive the reader.
  explicit DwarfReader(const ElfFile& elf);
  ~DwarfReader();

  /// The inlined functions at `address`, innermost first, and then the function that contains them.
  /// Empty if no debug information covers `address`.
  std::vector<SourceLocation> find_frames(uint64_t address) const;

private:
  struct Session;

  std::unique_ptr<Session> m_session;
};

} // namespace cuvet
