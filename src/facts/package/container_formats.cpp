#include "facts/package/container_formats.hpp"

#include "facts/binary/file_classification.hpp"
#include "facts/package/pyinstaller.hpp"
#include "util/fs/decompressor.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>

namespace cuvet {
namespace {

using namespace std::string_view_literals;

constexpr ContainerFormat make_unsupported_format(std::string_view description, std::string_view unpack_command) {
  return {ContainerKind::unsupported, description, unpack_command};
}

constexpr ContainerFormat k_zip_format{ContainerKind::zip, "a zip archive"};
constexpr ContainerFormat k_tar_format{ContainerKind::tar, "a tar archive"};
constexpr ContainerFormat k_compressed_format{ContainerKind::compressed, "a compressed file"};
constexpr ContainerFormat k_misnamed_format{ContainerKind::misnamed, "an archive"};
constexpr ContainerFormat k_pyinstaller_format{ContainerKind::pyinstaller, "a PyInstaller program", "", true};
constexpr ContainerFormat k_upx_format{ContainerKind::unsupported, "a program compressed with UPX",
                                       "upx -d -o unpacked {}", true};
constexpr auto k_iso_format = make_unsupported_format("an ISO 9660 image", "7z x -ounpacked {}");
constexpr auto k_cpio_format = make_unsupported_format("a cpio archive", "cpio -idm --no-absolute-filenames < {}");
constexpr auto k_lz4_format = make_unsupported_format("an LZ4 stream", "lz4 -d {} unpacked");
constexpr auto k_makeself_format = make_unsupported_format("a makeself installer", "sh {} --noexec --target unpacked");

struct ContainerSignature {
  /// The first bytes of the file.
  std::string_view magic;
  ContainerFormat container_format;
  /// Also required anywhere in the head, if `magic` is ambiguous.
  std::string_view marker = {};
  /// Also required, if the head is ambiguous.
  std::string_view extension = {};
};

// The first match applies.
constexpr std::array k_container_signatures = {
    ContainerSignature{"PK\3\4", k_zip_format},
    ContainerSignature{"PK\5\6", k_zip_format},
    // A Java module, and a Python zip application.
    ContainerSignature{"JM\1\0PK\3\4"sv, k_zip_format},
    ContainerSignature{"#!", k_zip_format, "\nPK\3\4"},
    ContainerSignature{"!<arch>\ndebian-binary", {ContainerKind::debian_package, "a Debian package"}},
    ContainerSignature{"!<arch>\ndebian-split",
                       make_unsupported_format("a part of a Debian package", "dpkg-split --join {}")},
    ContainerSignature{"\xED\xAB\xEE\xDB", make_unsupported_format("an RPM package", "rpm2cpio {} | cpio -idm")},
    ContainerSignature{"7z\xBC\xAF\x27\x1C", make_unsupported_format("a 7z archive", "7z x -ounpacked {}")},
    ContainerSignature{"Rar!\x1A\x07", make_unsupported_format("a RAR archive", "unrar x {} unpacked/")},
    ContainerSignature{"MSCF\0\0\0\0"sv, make_unsupported_format("a CAB archive", "cabextract -d unpacked {}")},
    ContainerSignature{"MSWIM\0\0\0"sv, make_unsupported_format("a WIM image", "7z x -ounpacked {}")},
    ContainerSignature{"xar!\0\x1C"sv, make_unsupported_format("a xar archive", "7z x -ounpacked {}")},
    ContainerSignature{"QFI\xFB", make_unsupported_format("a QCOW disk image", "7z x -ounpacked {}")},
    // Office documents are OLE compound files too.
    ContainerSignature{"\xD0\xCF\x11\xE0", make_unsupported_format("an MSI installer", "msiextract -C unpacked {}"), "",
                       ".msi"},
    ContainerSignature{"070701", k_cpio_format, "\0"sv},
    ContainerSignature{"070702", k_cpio_format, "\0"sv},
    ContainerSignature{"070707", k_cpio_format, "\0"sv},
    ContainerSignature{"\xC7\x71", k_cpio_format, "", ".cpio"},
    ContainerSignature{"\x04\x22\x4D\x18", k_lz4_format},
    ContainerSignature{"\x02\x21\x4C\x18", k_lz4_format},
    ContainerSignature{"LZIP\1", make_unsupported_format("an lzip stream", "lzip -dc {} > unpacked")},
    ContainerSignature{"\x89LZO\0"sv, make_unsupported_format("an lzop stream", "lzop -dc {} > unpacked")},
    ContainerSignature{"\x1F\x9D\x90", make_unsupported_format("a compress (.Z) stream", "gzip -dc {} > unpacked")},
    ContainerSignature{"\x5D\0\0"sv, make_unsupported_format("an LZMA SDK stream", "xz -dc {} > unpacked"), "",
                       ".lzma"},
    ContainerSignature{"#!", k_makeself_format, "\n# This script was generated using Makeself"},
    ContainerSignature{"#!", make_unsupported_format("a self-extracting .run installer", "sh {} --extract-only"),
                       "\nCRCsum="},
    ContainerSignature{"#!", make_unsupported_format("a conda installer", "sh {} -b -p unpacked"),
                       "\n# Created by constructor"},
    ContainerSignature{"\177ELF", k_upx_format, "UPX!"},
    ContainerSignature{"MZ", k_upx_format, "UPX0\0\0\0\0"sv},
    // These follow the sections of a Windows program.
    ContainerSignature{"", make_unsupported_format("an NSIS installer", "7z x -ounpacked {}"),
                       "\xEF\xBE\xAD\xDENullsoftInst"},
    ContainerSignature{"zlb\x1A", make_unsupported_format("an Inno Setup installer", "innoextract -d unpacked {}")},
    ContainerSignature{";!@Install@!UTF-8!", make_unsupported_format("a 7z installer", "7z x -ounpacked {}")},
};

const ContainerFormat* match_container_signature(std::string_view head, std::string_view lowercase_name) {
  for (const ContainerSignature& signature : k_container_signatures) {
    if (head.starts_with(signature.magic) && contains(head, signature.marker) &&
        lowercase_name.ends_with(signature.extension)) {
      return &signature.container_format;
    }
  }
  return nullptr;
}

// An empty or truncated archive, or the error page of a failed download.
bool is_misnamed_archive(std::string_view head, std::string_view lowercase_name) {
  constexpr std::array k_extensions = {".whl"sv,     ".conda"sv,   ".deb"sv, ".jar"sv,    ".zip"sv,
                                       ".rpm"sv,     ".tar"sv,     ".tgz"sv, ".tar.gz"sv, ".tar.xz"sv,
                                       ".tar.bz2"sv, ".tar.zst"sv, ".7z"sv};
  if (std::ranges::none_of(k_extensions, [&](auto extension) { return lowercase_name.ends_with(extension); })) {
    return false;
  }
  if (head.starts_with("!<ar")) {
    return true;
  }
  // macOS stores the extended attributes of NAME in an AppleDouble file, ._NAME.
  if (head.starts_with("\0\5\x16\7"sv) ||
      classify_file(head, lowercase_name, /*is_executable=*/false).file_class != FileClass::irrelevant) {
    return false;
  }
  // Dockerfile.conda and README.deb are text, and have no version number in their names.
  const bool is_text = contains(head, "\n") && !contains(head, "\0"sv);
  return !is_text || head.starts_with('<') || head.starts_with('{') || std::ranges::any_of(lowercase_name, is_digit);
}

bool has_elf_program_header(Bytes head) {
  constexpr uint16_t k_type_executable = 2;
  constexpr uint32_t k_segment_interpreter = 3;
  if (head.size() < 64 || !head.starts_with("\177ELF")) {
    return false;
  }
  const bool is_64_bit = head.read_u8(4) == 2;
  const uint64_t table_offset = is_64_bit ? head.read_u64(32) : head.read_u32(28);
  const uint64_t entry_size = is_64_bit ? 56 : 32;
  // PT_INTERP is the first segment, or follows PT_PHDR.
  return head.read_u16(16) == k_type_executable ||
         (head.contains_range(table_offset, 2 * entry_size) &&
          (head.read_u32(table_offset) == k_segment_interpreter ||
           head.read_u32(table_offset + entry_size) == k_segment_interpreter));
}

/// The offset of the COFF header, if `head` starts a PE file that is not a DLL.
std::optional<uint64_t> find_pe_program_header(Bytes head) {
  constexpr uint16_t k_dll_flag = 0x2000;
  if (head.size() < 64 || !head.starts_with("MZ")) {
    return std::nullopt;
  }
  const uint64_t offset = head.read_u32(60);
  if (!head.contains_range(offset, 24) || !head.slice_from(offset).starts_with("PE\0\0"sv) ||
      (head.read_u16(offset + 22) & k_dll_flag) != 0) {
    return std::nullopt;
  }
  return offset + 4;
}

// Installers and self-extracting archives append their payload to the last section.
const ContainerFormat* match_pe_overlay(Bytes file, uint64_t header_offset) {
  constexpr uint64_t k_section_header_size = 40;
  constexpr size_t k_overlay_head_size = 64;
  uint64_t offset = header_offset + 20 + file.read_u16(header_offset + 16);
  uint64_t overlay_offset = 0;
  for (uint16_t index = 0;
       index < file.read_u16(header_offset + 2) && file.contains_range(offset, k_section_header_size); ++index) {
    overlay_offset = std::max(overlay_offset, uint64_t{file.read_u32(offset + 20)} + file.read_u32(offset + 16));
    offset += k_section_header_size;
  }
  if (overlay_offset == 0 || overlay_offset >= file.size()) {
    return nullptr;
  }
  const ContainerFormat* container_format =
      match_container_signature(file.to_string_view().substr(overlay_offset, k_overlay_head_size), "");
  return container_format != nullptr && container_format->kind == ContainerKind::unsupported ? container_format
                                                                                             : nullptr;
}

} // namespace

// A tar from before POSIX has no magic number, so the header checksum decides.
bool has_tar_header(std::string_view head) {
  constexpr size_t k_header_size = 512;
  constexpr size_t k_magic_offset = 257;
  constexpr size_t k_checksum_offset = 148;
  constexpr size_t k_checksum_size = 8;
  if (head.size() > k_magic_offset && head.substr(k_magic_offset).starts_with("ustar") && contains(head, "\0"sv)) {
    return true;
  }
  const std::optional<uint64_t> checksum =
      head.size() >= k_header_size ? parse_number(trim_whitespace(head.substr(k_checksum_offset, 6)), 8) : std::nullopt;
  if (!checksum || head[k_checksum_offset + 6] != '\0') {
    return false;
  }
  uint64_t sum = 0;
  for (size_t index = 0; index < k_header_size; ++index) {
    const bool is_checksum_field = index >= k_checksum_offset && index < k_checksum_offset + k_checksum_size;
    sum += static_cast<uint8_t>(is_checksum_field ? ' ' : head[index]);
  }
  return sum == *checksum;
}

// The first 32 KiB of an image are zero, or hold a partition table.
bool can_be_iso_image(std::string_view head, std::string_view name) {
  constexpr size_t k_sector_size = 512;
  return head.size() > k_sector_size &&
         (name.ends_with(".iso") || head.substr(k_sector_size - 2).starts_with("\x55\xAA") ||
          head.find_first_not_of('\0') == std::string_view::npos);
}

const ContainerFormat* match_container_head(std::string_view head, std::string_view name) {
  const std::string lowercase_name = to_lowercase(name);
  if (detect_codec(head)) {
    return &k_compressed_format;
  }
  // A tar starts with a member's name, which can resemble a magic number. A stored tar can start in a zip's head.
  if (has_tar_header(head) && !head.starts_with("PK\3\4")) {
    return &k_tar_format;
  }
  if (const ContainerFormat* container_format = match_container_signature(head, lowercase_name)) {
    return container_format;
  }
  // An executable jar starts with a launch script, which is longer than `head`.
  if (head.starts_with("#!") && lowercase_name.ends_with(".jar")) {
    return &k_zip_format;
  }
  return is_misnamed_archive(head, lowercase_name) ? &k_misnamed_format : nullptr;
}

const ContainerFormat* detect_container_format(const FileSystem& files, const std::string& path,
                                               std::string_view head) {
  // A member that the tar filter discarded reads as empty, but has a size.
  if (head.empty() && files.get_status(path).value_or(FileStatus()).size != 0) {
    return nullptr;
  }
  const std::string_view name = get_file_name(path);
  if (const ContainerFormat* container_format = match_container_head(head, name)) {
    return container_format;
  }
  const std::optional<uint64_t> pe_header_offset = find_pe_program_header(Bytes(head));
  if (pe_header_offset || has_elf_program_header(Bytes(head))) {
    const MappedFile file = files.map(path, AccessPattern::sequential);
    if (is_pyinstaller_one_file_program(file.bytes)) {
      return &k_pyinstaller_format;
    }
    return pe_header_offset ? match_pe_overlay(file.bytes, *pe_header_offset) : nullptr;
  }
  constexpr std::string_view k_iso_magic = "\1CD001";
  constexpr size_t k_iso_magic_end = 32768 + k_iso_magic.size();
  if (can_be_iso_image(head, name)) {
    const std::string prefix = files.read_or_empty(path, k_iso_magic_end);
    return prefix.size() == k_iso_magic_end && prefix.ends_with(k_iso_magic) ? &k_iso_format : nullptr;
  }
  return nullptr;
}

} // namespace cuvet
