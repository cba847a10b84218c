// A fatbin has the same device code for several targets; the driver selects one. NVIDIA does not document it;
// this is the little-endian layout that toolkits 9.2 to 13.2 write.
//
//   container   0 u32 magic      4 u16 version     6 u16 header size     8 u64 size of all entries
//   entry       0 u16 kind       4 u32 header size 8 u64 payload size   16 u32 compressed size
//              24 u16 minor     26 u16 major      28 u32 architecture   32 u32 name offset   36 u32 name size
//              40 u64 flags     56 u64 uncompressed size
//
// The architecture is a bare number: the suffixes of sm_90a and sm_100f are flags. The version is the ISA version
// for PTX. The name is the source file's, and only builds with line information have one. Headers alone decide
// which image is selected, so a verdict seldom needs a payload.
//
// `nvcc --concat` (13.5) compresses the images of one kind together, in an entry of kind 0x100. Its u32 at 20 is the
// offset of a u32 member count and a u32 byte length, which the members' entry headers follow. In those, the u32 at 4
// is the member's offset in the decompressed payload, and the u32 at 20 locates the offset and size of its options.

#include "facts/binary/fatbin.hpp"

#include "facts/binary/elf_file.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <lz4.h>
#include <zstd.h>

#include <memory>

namespace cuvet {
namespace {

constexpr uint64_t k_container_header_size = 16;
constexpr uint64_t k_entry_header_size = 64;
constexpr uint64_t k_max_uncompressed_image_size = uint64_t{1} << 30;
constexpr uint64_t k_max_source_name_length = 4096;

constexpr uint16_t k_concatenated_kind = 0x100;

constexpr uint64_t k_flag_lz4 = 0x2000;
constexpr uint64_t k_flag_zstd = 0x8000;
constexpr uint64_t k_flag_obfuscated = 0x10000;
constexpr uint64_t k_flag_suffix_a = 0x100000;
constexpr uint64_t k_flag_suffix_f = 0x200000;
// An older compression format, which cuvet does not decode.
constexpr uint64_t k_flag_legacy_compression = 0x1000;

ImageKind decode_image_kind(uint16_t code) {
  switch (code) {
  case 1: return ImageKind::ptx;
  case 2: return ImageKind::cubin;
  case 8: return ImageKind::lto;
  default: return ImageKind::unknown;
  }
}

// The start of a payload is buffered with its header, so this check causes no I/O.
void check_fatbin_payload(const FatbinEntry& image, uint64_t flags, Bytes payload) {
  constexpr std::string_view k_zstd_magic = "\x28\xB5\x2F\xFD";
  const bool has_magic = image.compression == Compression::zstd ||
                         (image.compression == Compression::none && image.kind == ImageKind::cubin);
  const bool is_decodable =
      image.kind != ImageKind::unknown && (flags & (k_flag_obfuscated | k_flag_legacy_compression)) == 0;
  if (is_decodable && has_magic &&
      !payload.starts_with(image.compression == Compression::zstd ? k_zstd_magic : k_elf_magic)) {
    throw Error("corrupt: the {} image in a fatbin does not have the format that its header declares",
                image.get_arch_name());
  }
}

FatbinEntry read_fatbin_entry(Bytes file, Bytes header, Bytes payload) {
  const uint64_t flags = header.read_u64(40);
  const uint32_t arch = header.read_u32(28);
  FatbinEntry image{
      .kind = decode_image_kind(header.read_u16(0)), .offset = file.get_slice_offset(payload), .size = payload.size()};
  if (image.kind != ImageKind::unknown && (arch < 10 || arch > 999)) {
    throw Error("corrupt: a fatbin has the invalid architecture {}", arch);
  }
  image.arch.number = static_cast<int>(std::min(arch, 999U));
  if ((flags & (k_flag_suffix_a | k_flag_suffix_f)) != 0) {
    image.arch.suffix = (flags & k_flag_suffix_a) != 0 ? ArchSuffix::exact : ArchSuffix::family;
  }
  if (image.kind == ImageKind::ptx) {
    image.ptx_version = Version(header.read_u16(26), header.read_u16(24));
  }
  image.uncompressed_size = image.size;
  if ((flags & (k_flag_lz4 | k_flag_zstd)) != 0) {
    image.compression = (flags & k_flag_zstd) != 0 ? Compression::zstd : Compression::lz4;
    image.size = payload.slice(0, header.read_u32(16)).size();
    image.uncompressed_size = header.read_u64(56);
  }
  return image;
}

std::string_view read_fatbin_source_name(HeaderReader& reader, Bytes header, uint64_t offset, uint64_t size) {
  if (size == 0 || !header.contains_range(offset, size)) {
    return {};
  }
  Bytes name = header.slice(offset, std::min(size, k_max_source_name_length));
  if (name.size() <= HeaderReader::k_prefix_size) {
    name = reader.read_prefix(name);
  }
  return trim_whitespace(name.read_c_string(0));
}

// The fixed fields, and then the NUL-terminated name and options, each padded to 8 bytes.
uint64_t compute_member_header_size(Bytes header) {
  uint64_t size = k_entry_header_size;
  if (const uint64_t name_offset = header.read_u32(32); name_offset != 0) {
    size = std::max(size, name_offset + header.read_u32(36) + 1);
  }
  if (const uint64_t options_field = header.read_u32(20); options_field != 0) {
    size = std::max(size, uint64_t{header.read_u32(options_field)} + header.read_u32(options_field + 4) + 1);
  }
  return (size + 7) / 8 * 8;
}

void read_concatenated_members(Bytes file, Bytes header, Bytes payload, Module& module) {
  const FatbinEntry entry = read_fatbin_entry(file, header, payload);
  if (entry.uncompressed_size == 0 || entry.uncompressed_size > k_max_uncompressed_image_size) {
    throw Error("a concatenated fatbin entry has {} bytes; expected 1 byte to 1 GiB", entry.uncompressed_size);
  }
  const Bytes table = header.slice_from(header.read_u32(20));
  Bytes remaining = table.slice(0, table.read_u32(4)).slice_from(8);
  for (uint32_t index = 0; index < table.read_u32(0); ++index) {
    const Bytes member_header = remaining.slice(0, compute_member_header_size(remaining));
    FatbinEntry image = read_fatbin_entry(file, member_header, payload);
    image.compression = entry.compression;
    image.size = entry.size;
    image.uncompressed_size = member_header.read_u64(8);
    image.concatenated_size = static_cast<uint32_t>(entry.uncompressed_size);
    image.concatenated_offset = member_header.read_u32(4);
    if (image.uncompressed_size > image.concatenated_size ||
        image.concatenated_offset > image.concatenated_size - image.uncompressed_size) {
      throw Error("corrupt: the {} image lies outside its concatenated fatbin entry", image.get_arch_name());
    }
    module.images.push_back(image);
    if (module.source_name.empty() && member_header.read_u32(36) != 0) {
      const Bytes name = member_header.slice(member_header.read_u32(32), member_header.read_u32(36));
      module.source_name = trim_whitespace(name.read_c_string(0).substr(0, k_max_source_name_length));
    }
    remaining = remaining.slice_from(member_header.size());
  }
  if (!remaining.empty() || table.read_u32(0) == 0) {
    throw Error("corrupt: a concatenated fatbin entry does not have the {} members that it declares",
                table.read_u32(0));
  }
}

MappedFile decompress_image(Bytes file, const FatbinEntry& image) {
  const std::string_view payload = file.slice(image.offset, image.size).to_string_view();
  if (image.compression == Compression::none) {
    return {Bytes(payload)};
  }
  if (std::max(image.size, image.uncompressed_size) > k_max_uncompressed_image_size) {
    throw Error("its {} image decompresses to {} bytes, which exceeds the limit of 1 GiB", image.get_arch_name(),
                image.uncompressed_size);
  }
  // Uninitialized, so that a forged uncompressed_size commits no memory.
  const std::shared_ptr<void> buffer(operator new(image.uncompressed_size),
                                     [](void* memory) { operator delete(memory); });
  char* output = static_cast<char*>(buffer.get());
  const size_t length =
      image.compression == Compression::zstd
          ? ZSTD_decompress(output, image.uncompressed_size, payload.data(), payload.size())
          : static_cast<size_t>(LZ4_decompress_safe(payload.data(), output, static_cast<int>(payload.size()),
                                                    static_cast<int>(image.uncompressed_size)));
  // Both error results are negative numbers converted to size_t.
  if (length > image.uncompressed_size) {
    throw Error("corrupt: its {} image cannot be decompressed", image.get_arch_name());
  }
  return {Bytes({output, length}), buffer};
}

} // namespace

Bytes slice_fatbin(HeaderReader& reader, Bytes start) {
  const Bytes header = reader.read_prefix(start);
  const uint64_t header_size = header.read_u16(6);
  if (!header.starts_with(k_fatbin_magic) || header_size < k_container_header_size) {
    throw Error("corrupt: a fatbin has no valid header");
  }
  return start.slice(0, header_size + start.slice(header_size, header.read_u64(8)).size());
}

Module read_fatbin(HeaderReader& reader, Bytes fatbin) {
  Module module{.offset = reader.get_file_bytes().get_slice_offset(fatbin)};
  for (Bytes remaining = fatbin.slice_from(reader.read_prefix(fatbin).read_u16(6)); !remaining.empty();) {
    const Bytes fields = reader.read_prefix(remaining);
    const Bytes header = remaining.slice(0, fields.read_u32(4));
    if (header.size() < k_entry_header_size) {
      throw Error("corrupt: an entry in a fatbin has a header of {} bytes", header.size());
    }
    const Bytes payload = remaining.slice(header.size(), fields.read_u64(8));
    remaining = remaining.slice_from(header.size() + payload.size());
    if (fields.read_u16(0) == k_concatenated_kind) {
      read_concatenated_members(reader.get_file_bytes(), header, payload, module);
      continue;
    }
    const uint64_t flags = fields.read_u64(40);
    module.images.push_back(read_fatbin_entry(reader.get_file_bytes(), fields, payload));
    if (module.source_name.empty()) {
      module.source_name = read_fatbin_source_name(reader, header, fields.read_u32(32), fields.read_u32(36));
    }
    check_fatbin_payload(module.images.back(), flags, reader.read_prefix(payload));
  }
  return module;
}

MappedFile extract_image(Bytes file, const FatbinEntry& image) {
  if (image.concatenated_size == 0) {
    return decompress_image(file, image);
  }
  FatbinEntry entry = image;
  entry.uncompressed_size = image.concatenated_size;
  MappedFile members = decompress_image(file, entry);
  members.bytes = members.bytes.slice(image.concatenated_offset, image.uncompressed_size);
  return members;
}

} // namespace cuvet
