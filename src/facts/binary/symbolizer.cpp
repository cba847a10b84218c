#include "facts/binary/symbolizer.hpp"

#include "facts/binary/elf_file.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

std::string get_build_id_debug_path(Bytes note) {
  constexpr uint64_t k_note_header_size = 16;
  const std::string_view id_bytes = note.slice_from(k_note_header_size).to_string_view();
  std::string build_id;
  for (const char byte : id_bytes) {
    build_id += format("{:02x}", static_cast<uint8_t>(byte));
  }
  return format("/usr/lib/debug/.build-id/{:.2}/{}.debug", build_id,
                build_id.substr(std::min<size_t>(build_id.size(), 2)));
}

// The search order is from GDB's manual, "Debugging Information in Separate Files".
std::string find_debug_info_file(const FileSystem& files, const std::string& path) {
  const MappedFile file = files.map(path, AccessPattern::sequential);
  const ElfFile elf(file.bytes);
  if (elf.find_section(".debug_info") != nullptr) {
    return path;
  }
  std::vector<std::string> candidates;
  if (const ElfSection* note = elf.find_section(".note.gnu.build-id")) {
    candidates.push_back(get_build_id_debug_path(note->bytes));
  }
  if (const ElfSection* debug_link = elf.find_section(".gnu_debuglink")) {
    const std::string parent = get_parent_directory(files.resolve_real_path(path).value_or(path));
    for (const std::string& directory : {parent, parent + "/.debug", "/usr/lib/debug" + parent}) {
      candidates.push_back(join_path(directory, debug_link->bytes.read_c_string(0)));
    }
  }
  for (const std::string& candidate : candidates) {
    if (files.exists(candidate)) {
      return candidate;
    }
  }
  return path;
}

std::string_view find_function_symbol(const ElfFile& elf, uint64_t address) {
  for (const uint32_t section_type : {k_sht_symtab, k_sht_dynsym}) {
    const ElfSymbolTable symbols = elf.get_symbol_table(section_type);
    for (uint64_t index = 0; index < symbols.size(); ++index) {
      const ElfSymbol symbol = symbols.at(index);
      if (symbol.type == k_stt_func && address - symbol.value < symbol.size) {
        return symbols.get_name(symbol);
      }
    }
  }
  return {};
}

} // namespace

struct Symbolizer::DebugInfo {
  explicit DebugInfo(MappedFile mapped_file) : file(std::move(mapped_file)), elf(file.bytes), dwarf(elf) {}

  MappedFile file;
  ElfFile elf;
  DwarfReader dwarf;
};

Symbolizer::Symbolizer(const FileSystem& files) : m_file_system(files) {}
Symbolizer::~Symbolizer() = default;

std::vector<SourceLocation> Symbolizer::symbolize(const std::string& path, uint64_t address) {
  std::vector<SourceLocation> frames(1);
  try {
    const auto [entry, is_new] = m_debug_info_by_path.try_emplace(path);
    std::unique_ptr<DebugInfo>& debug_info = entry->second;
    if (is_new) {
      debug_info = std::make_unique<DebugInfo>(
          m_file_system.map(find_debug_info_file(m_file_system, path), AccessPattern::sequential));
    }
    if (!debug_info) {
      return frames;
    }
    if (auto dwarf_frames = debug_info->dwarf.find_frames(address); !dwarf_frames.empty()) {
      frames = std::move(dwarf_frames);
    }
    // DWARF omits the mangled name of a function with internal linkage.
    if (const std::string_view function = find_function_symbol(debug_info->elf, address); !function.empty()) {
      frames.back().function = function;
    }
  } catch (const Error&) {
    return frames;
  }
  return frames;
}

} // namespace cuvet
