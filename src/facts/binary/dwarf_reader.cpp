#include "facts/binary/dwarf_reader.hpp"

#ifdef CUVET_HAVE_LIBDW

#include "util/fs/path.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

namespace cuvet {
namespace {

bool is_compressed_section(const ElfSection& section) {
  return (section.flags & k_shf_compressed) != 0 || section.name.starts_with(".zdebug");
}

std::string read_string_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word read_number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

std::string read_function_name(Dwarf_Die& function) {
  for (const auto attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (std::string name = read_string_attribute(function, attribute); !name.empty()) {
      return name;
    }
  }
  return {};
}

std::string resolve_source_path(Dwarf_Die& unit, const char* path) {
  if (path == nullptr) {
    return {};
  }
  return path[0] == '/' ? path : join_path(read_string_attribute(unit, DW_AT_comp_dir), path);
}

// Appends the functions under `parent` that contain `address`, innermost first. It also searches entries that do not
// contain `address`, because a lambda or a local class is nested in a function whose code is elsewhere.
bool collect_function_scopes(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& functions) {
  constexpr int k_max_depth = 512;
  Dwarf_Die child;
  if (depth > k_max_depth || dwarf_child(&parent, &child) != 0) {
    return false;
  }
  do {
    const int tag = dwarf_tag(&child);
    const bool is_match =
        (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && dwarf_haspc(&child, address) == 1;
    const bool has_nested_match = collect_function_scopes(child, address, depth + 1, functions);
    if (is_match) {
      functions.push_back(child);
    }
    if (is_match || has_nested_match) {
      return true;
    }
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

// With -gsplit-dwarf, `unit` has the line table and `entries` has the functions. Otherwise they are the same entry.
std::vector<SourceLocation> find_frames_in_unit(Dwarf_Die& unit, Dwarf_Die& entries, uint64_t address) {
  SourceLocation location;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    location.file = resolve_source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &location.line);
  }
  std::vector<Dwarf_Die> functions;
  if (!collect_function_scopes(entries, address, 0, functions)) {
    return {location};
  }

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<SourceLocation> frames;
  for (Dwarf_Die& function : functions) {
    location.function = read_function_name(function);
    frames.push_back(location);
    if (dwarf_tag(&function) == DW_TAG_subprogram) {
      break;
    }
    // The location in the next frame is the call site of this inlined function.
    const Dwarf_Word file_index = read_number_attribute(function, DW_AT_call_file);
    location.file = resolve_source_path(unit, dwarf_filesrc(files, file_index, nullptr, nullptr));
    location.line = static_cast<int>(read_number_attribute(function, DW_AT_call_line));
  }
  return frames;
}

} // namespace

struct DwarfReader::Session {
  std::string writable_copy;
  std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{nullptr, dwarf_end};
};

DwarfReader::DwarfReader(const ElfFile& elf) : m_session(std::make_unique<Session>()) {
  if (elf.find_section(".debug_info") == nullptr && elf.find_section(".zdebug_info") == nullptr) {
    return;
  }
  // libelf writes to the image only to update the header of a section that it decompresses.
  char* image = const_cast<char*>(elf.bytes.to_string_view().data());
  if (std::ranges::any_of(elf.sections, is_compressed_section)) {
    m_session->writable_copy = elf.bytes.to_string_view();
    image = m_session->writable_copy.data();
  }
  elf_version(EV_CURRENT);
  m_session->elf.reset(elf_memory(image, elf.bytes.size()));
  if (m_session->elf) {
    m_session->dwarf.reset(dwarf_begin_elf(m_session->elf.get(), DWARF_C_READ, nullptr));
  }
}

std::vector<SourceLocation> DwarfReader::find_frames(uint64_t address) const {
  // dwarf_addrdie would be faster, but it requires .debug_aranges, which Clang does not emit.
  Dwarf_CU* cursor = nullptr;
  Dwarf_Die unit;
  while (dwarf_get_units(m_session->dwarf.get(), cursor, &cursor, nullptr, nullptr, &unit, nullptr) == 0) {
    if (unit.addr == nullptr || dwarf_haspc(&unit, address) != 1) {
      continue;
    }
    Dwarf_Die split_unit{};
    dwarf_cu_info(cursor, nullptr, nullptr, nullptr, &split_unit, nullptr, nullptr, nullptr);
    return find_frames_in_unit(unit, split_unit.addr != nullptr ? split_unit : unit, address);
  }
  return {};
}

DwarfReader::~DwarfReader() = default;

} // namespace cuvet

#else

namespace cuvet {

struct DwarfReader::Session {};

DwarfReader::DwarfReader(const ElfFile& /*elf*/) {}
DwarfReader::~DwarfReader() = default;

std::vector<SourceLocation> DwarfReader::find_frames(uint64_t /*address*/) const { return {}; }

} // namespace cuvet

#endif
