// nvcc for macOS, last released with CUDA 10.2, put fatbins in the section __nv_fatbin of the segment __NV_CUDA.
// A Mach-O file is a header followed by load commands. A universal file is a big-endian table of such files ("slices").
// The structures are those of Apple's <mach-o/loader.h> and <mach-o/fat.h>.

#include "facts/binary/big_endian.hpp"
#include "facts/binary/device_code.hpp"
#include "facts/binary/pe_macho.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr uint32_t k_mh_magic = 0xfeedface;
constexpr uint32_t k_mh_magic_64 = 0xfeedfacf;
constexpr uint32_t k_mh_execute = 2;
constexpr uint32_t k_cpu_type_arm64 = 0x0100000c;
constexpr uint32_t k_lc_segment = 0x1;
constexpr uint32_t k_lc_load_dylib = 0xc;
constexpr uint32_t k_lc_id_dylib = 0xd;
constexpr uint32_t k_lc_segment_64 = 0x19;

/// A 64-bit file has 4 reserved bytes after it.
struct MachHeader {
  uint32_t magic, cputype, cpusubtype, filetype, ncmds, sizeofcmds, flags;
};

template <typename Word>
struct MachSegment {
  uint32_t cmd, cmdsize;
  std::array<char, 16> segname;
  Word vmaddr, vmsize, fileoff, filesize;
  uint32_t maxprot, initprot, nsects, flags;
};

template <typename Word>
struct MachSection {
  std::array<char, 16> sectname, segname;
  Word addr, size;
  uint32_t offset, align, reloff, nreloc, flags;
  std::array<uint32_t, sizeof(Word) == 8 ? 3 : 2> reserved;
};

static_assert(sizeof(MachSegment<uint32_t>) == 56 && sizeof(MachSegment<uint64_t>) == 72);
static_assert(sizeof(MachSection<uint32_t>) == 68 && sizeof(MachSection<uint64_t>) == 80);

template <typename Word>
void read_mach_o_segment(HeaderReader& reader, Bytes slice, Bytes command, Binary& binary) {
  const auto segment = command.read<MachSegment<Word>>(0);
  slice.slice(segment.fileoff, segment.filesize); // Throws if the file is truncated.
  for (uint64_t index = 0; index < segment.nsects; ++index) {
    const uint64_t offset = sizeof(segment) + (index * sizeof(MachSection<Word>));
    const auto section = command.read<MachSection<Word>>(offset);
    if (command.read_c_string(offset) == "__nv_fatbin") {
      read_fatbin_sequence(reader, slice.slice(section.offset, section.size), ModuleRole::registered, binary);
    }
  }
}

std::string_view read_dylib_name(Bytes command) { return command.read_c_string(command.read_u32(8)); }

void read_mach_o_slice(HeaderReader& reader, Bytes slice, Binary& binary) {
  const auto header = slice.read<MachHeader>(0);
  const bool is_64bit = header.magic == k_mh_magic_64;
  // Skip PowerPC slices and static libraries.
  if (!is_64bit && header.magic != k_mh_magic) {
    return;
  }
  binary.kind = header.filetype == k_mh_execute ? FileKind::program : FileKind::library;
  binary.platform = make_binary_platform(OperatingSystem::macos, header.cputype == k_cpu_type_arm64, is_64bit);
  Bytes commands = slice.slice(sizeof(header) + (is_64bit ? 4 : 0), header.sizeofcmds);
  for (uint32_t index = 0; index < header.ncmds; ++index) {
    const Bytes command = commands.slice(0, commands.read_u32(4));
    const uint32_t type = command.read_u32(0);
    if (type == k_lc_segment_64) {
      read_mach_o_segment<uint64_t>(reader, slice, command, binary);
    } else if (type == k_lc_segment) {
      read_mach_o_segment<uint32_t>(reader, slice, command, binary);
    } else if (type == k_lc_id_dylib) {
      binary.library = find_library(read_dylib_name(command));
    } else if (type == k_lc_load_dylib && find_library(read_dylib_name(command)) != nullptr) {
      append_unique(binary.linkage.needed, std::string(read_dylib_name(command)));
    }
    commands = commands.slice_from(command.size());
  }
}

} // namespace

void read_mach_o(HeaderReader& reader, Binary& binary) {
  constexpr uint64_t k_fat_header_size = 8;
  constexpr uint64_t k_fat_arch_size = 20;
  const Bytes file = reader.get_file_bytes();
  if (!file.starts_with("\xCA\xFE")) {
    read_mach_o_slice(reader, file, binary);
    return;
  }
  binary.kind = FileKind::unsupported;
  binary.format_name = "a universal Mach-O file with no x86 or Arm program or library";
  const uint64_t slice_count = read_big_endian(file, 4, 4);
  for (uint64_t index = 0; index < slice_count; ++index) {
    const Bytes fat_arch = file.slice(k_fat_header_size + (index * k_fat_arch_size), k_fat_arch_size);
    const uint64_t offset = read_big_endian(fat_arch, 8, 4);
    const uint64_t size = read_big_endian(fat_arch, 12, 4);
    read_mach_o_slice(reader, file.slice(offset, size), binary);
  }
}

} // namespace cuvet
