// An AppImage is an ELF program, the runtime, with "AI" and a type number in the padding of e_ident. Type 1 is also an
// ISO 9660 image. In type 2, a file system follows the section header table or the last section, whichever ends later.
// See github.com/AppImage/AppImageSpec, and appimage_get_elf_size in github.com/AppImage/type2-runtime.

#include "facts/package/appimage.hpp"

#include "util/error.hpp"
#include "util/fs/squashfs.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr size_t k_appimage_magic_offset = 8;
constexpr size_t k_appimage_type_offset = 10;

uint64_t compute_appimage_runtime_size(Bytes file) {
  const bool is_64bit = file.read_u8(4) == 2;
  const auto read_word = [&](Bytes bytes, uint64_t offset32, uint64_t offset64) -> uint64_t {
    return is_64bit ? bytes.read_u64(offset64) : bytes.read_u32(offset32);
  };
  const uint64_t table_offset = read_word(file, 32, 40);
  const uint64_t header_size = file.read_u16(is_64bit ? 58 : 46);
  const uint64_t table_size = header_size * file.read_u16(is_64bit ? 60 : 48);
  if (table_size == 0 || !file.contains_range(table_offset, table_size)) {
    throw Error("the AppImage is truncated, or its runtime has no section header table");
  }
  const Bytes last_header = file.slice(table_offset + table_size - header_size, header_size);
  return std::max(table_offset + table_size, read_word(last_header, 16, 24) + read_word(last_header, 20, 32));
}

} // namespace

bool has_appimage_magic(std::string_view head) {
  return head.starts_with("\177ELF") && head.size() > k_appimage_type_offset &&
         head.substr(k_appimage_magic_offset).starts_with("AI");
}

Bytes find_appimage_payload(Bytes file) {
  constexpr size_t k_head_size = 96;
  if (const int type = file.read_u8(k_appimage_type_offset); type != 2) {
    throw Error("it is an AppImage of type {}, and cuvet reads only type 2; extract it first", type);
  }
  const uint64_t offset = compute_appimage_runtime_size(file);
  if (offset > file.size() || !has_squashfs_magic(file.to_string_view().substr(offset, k_head_size))) {
    throw Error("the AppImage has no SquashFS image at offset {}: it is truncated, or uses another file system",
                offset);
  }
  return file.slice_from(offset);
}

} // namespace cuvet
