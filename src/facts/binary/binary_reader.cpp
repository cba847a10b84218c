#include "facts/binary/binary_reader.hpp"

#include "facts/binary/ar_archive.hpp"
#include "facts/binary/cubin.hpp"
#include "facts/binary/cuda_usage.hpp"
#include "facts/binary/device_code.hpp"
#include "facts/binary/fatbin.hpp"
#include "facts/binary/pe_macho.hpp"
#include "facts/binary/ptx.hpp"
#include "facts/binary/runtime_version.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <span>

namespace cuvet {
namespace {

using namespace std::string_view_literals;

struct UnsupportedFormat {
  std::string_view magic;
  std::string_view name;
  /// A fatbin in such a file can be found by its magic.
  bool is_executable = false;
};

constexpr std::array k_unsupported_formats = {
    UnsupportedFormat{.magic = "\177ELF\1\2", .name = "a big-endian ELF file", .is_executable = true},
    UnsupportedFormat{.magic = "\177ELF\2\2", .name = "a big-endian ELF file", .is_executable = true},
    UnsupportedFormat{.magic = "\xED\x43\x4E\x7F", .name = "LTO code for a linker"},
    UnsupportedFormat{.magic = "!<thin>\n", .name = "a thin archive, which only lists its members"},
};

const UnsupportedFormat* find_unsupported_format(std::string_view head) {
  return find_first(k_unsupported_formats,
                    [&](const UnsupportedFormat& candidate) { return head.starts_with(candidate.magic); });
}

bool has_device_code_extension(std::string_view name) {
  const std::string extension = to_lowercase(name.substr(std::min(name.size(), name.rfind('.'))));
  return contains_value(std::array{".ptx"sv, ".cubin"sv, ".fatbin"sv}, extension);
}

bool has_binary_extension(std::string_view name) {
  return name.ends_with(".so") || name.ends_with(".a") || name.ends_with(".o") || parse_library_version(name);
}

bool is_plain_text(std::string_view head) {
  return !head.empty() && std::ranges::none_of(head, [](char c) {
    return (static_cast<uint8_t>(c) < ' ' && !contains("\t\n\v\f\r\033", {&c, 1})) || c == '\177';
  });
}

// A Java class file has the magic of a universal file. Its version, at the offset of the slice count, is larger.
bool has_mach_o_magic(std::string_view head) {
  constexpr uint8_t k_max_slices = 20;
  return head.starts_with("\xCF\xFA\xED\xFE") || head.starts_with("\xCE\xFA\xED\xFE") ||
         (head.starts_with("\xCA\xFE\xBA\xBE\0\0\0"sv) && head.size() > 7 && Bytes(head).read_u8(7) < k_max_slices);
}

// DOS programs, and some boot images, start with "MZ" too.
bool has_pe_magic(std::string_view head) { return head.starts_with("MZ") && contains(head, "PE\0\0"sv); }

void read_elf_archive_member(HeaderReader& reader, const ElfFile& elf, Binary& binary) {
  if (is_cubin(elf.platform)) {
    binary.modules.push_back(read_cubin(reader.get_file_bytes(), elf));
    return;
  }
  binary.platform = elf.platform;
  read_device_sections(reader, elf, binary);
  binary.contains_runtime = binary.has_role(LibraryRole::runtime);
  if (binary.contains_runtime && !binary.runtime_version) {
    binary.runtime_version = read_runtime_version(elf);
  }
}

void read_archive_members(HeaderReader& reader, Binary& binary) {
  for (const ArMember& member : read_ar_archive(reader.get_file_bytes())) {
    const size_t first_module_index = binary.modules.size();
    if (member.bytes.starts_with(k_elf_magic) && find_unsupported_format(member.bytes.to_string_view()) == nullptr) {
      read_elf_archive_member(reader, ElfFile(member.bytes), binary);
    } else if (member.bytes.starts_with(k_fatbin_magic)) {
      read_fatbin_sequence(reader, member.bytes, ModuleRole::explicitly_loaded, binary);
    } else if (member.bytes.find(".nv_fatb") && member.bytes.find(k_fatbin_magic)) {
      binary.unsupported_container = format("the member {}, which is not an ELF file", member.name);
    }
    for (Module& module : std::span(binary.modules).subspan(first_module_index)) {
      if (module.source_name.empty()) {
        module.source_name = member.name;
      }
    }
  }
}

void read_elf(HeaderReader& reader, std::string_view name, Binary& binary) {
  const Bytes file = reader.get_file_bytes();
  const ElfFile elf(file);
  if (is_cubin(elf.platform)) {
    binary.kind = FileKind::cubin;
    binary.modules = {read_cubin(file, elf)};
    return;
  }
  binary.kind = FileKind::object;
  binary.platform = elf.platform;
  read_device_sections(reader, elf, binary);
  read_loadable_elf(elf, name, binary);
}

void read_standalone_ptx(Bytes file, Binary& binary) {
  binary.kind = FileKind::ptx;
  const auto module = read_ptx(file, file);
  if (!module) {
    throw Error("truncated or corrupt: its PTX has no .version and .target");
  }
  read_ptx_content(file.read_c_string(0)); // Throws if the text is truncated.
  binary.modules = {*module};
}

void read_by_content(HeaderReader& reader, std::string_view name, Binary& binary) {
  const Bytes file = reader.get_file_bytes();
  const std::string_view head = file.to_string_view().substr(0, k_format_detection_size);
  if (const UnsupportedFormat* unsupported = find_unsupported_format(head);
      unsupported != nullptr && (!is_plain_text(head) || head[0] == '!')) {
    binary.kind = FileKind::unsupported;
    binary.format_name = unsupported->name;
    if (unsupported->is_executable && file.find(k_fatbin_magic)) {
      binary.unsupported_container = unsupported->name;
    }
  } else if (head.starts_with(k_elf_magic)) {
    read_elf(reader, name, binary);
  } else if (has_pe_magic(head)) {
    read_portable_executable(reader, name, binary);
  } else if (has_mach_o_magic(head)) {
    read_mach_o(reader, binary);
  } else if (head.starts_with(k_ar_magic)) {
    binary.kind = FileKind::archive;
    binary.library = find_library(name);
    read_archive_members(reader, binary);
  } else if (head.starts_with(k_fatbin_magic) || head.starts_with(k_legacy_fatbin_magic)) {
    binary.kind = FileKind::fatbin;
    read_fatbin_sequence(reader, file, ModuleRole::explicitly_loaded, binary);
  } else if (head.starts_with("#!")) {
    binary.kind = FileKind::script;
  } else if (has_ptx_header(file.to_string_view())) {
    read_standalone_ptx(file, binary);
  } else if (head.empty()) {
    throw Error("it is empty");
  } else if (has_device_code_extension(name) || contains(head, "// Generated by NVIDIA NVVM")) {
    throw Error("truncated or corrupt: it contains no fatbin, cubin or PTX");
  } else if (is_plain_text(head) && !k_ar_magic.starts_with(head)) {
    binary.kind = FileKind::text;
  } else {
    throw Error("it is no program, library, archive or device code, or its start is damaged");
  }
}

} // namespace

bool can_contain_cuda(std::string_view head, std::string_view name) {
  const UnsupportedFormat* unsupported = find_unsupported_format(head);
  if (unsupported != nullptr) {
    return unsupported->is_executable;
  }
  const bool is_zeroed_library =
      name.starts_with("lib") && has_binary_extension(name) && head.find_first_not_of('\0') == std::string_view::npos;
  return head.starts_with(k_elf_magic) || head.starts_with(k_ar_magic) || head.starts_with(k_fatbin_magic) ||
         head.starts_with(k_legacy_fatbin_magic) || has_pe_magic(head) || has_mach_o_magic(head) ||
         has_ptx_header(head) || has_device_code_extension(name) || is_zeroed_library;
}

Binary read_binary(const MappedFile& file, std::string_view name) {
  HeaderReader reader(file);
  Binary binary;
  try {
    read_by_content(reader, name, binary);
    const Module* first_module =
        find_first(binary.modules, [](const Module& module) { return !module.images.empty(); });
    if (first_module != nullptr && !binary.runtime_version && (binary.library == nullptr || binary.contains_runtime)) {
      binary.toolkit_version = read_module_toolkit(file.bytes, *first_module);
    }
  } catch (const Error& error) {
    return {.kind = binary.kind, .parse_error = error.what()};
  }
  return binary;
}

bool is_unsupported_linker_input(std::string_view head) {
  const UnsupportedFormat* unsupported = find_unsupported_format(head);
  return unsupported != nullptr && !unsupported->is_executable;
}

} // namespace cuvet
