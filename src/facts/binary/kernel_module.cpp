#include "facts/binary/kernel_module.hpp"

#include "facts/binary/elf_file.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <archive.h>

#include <memory>

namespace cuvet {
namespace {

std::string decompress_kernel_module(Bytes file) {
  constexpr size_t k_max_module_size = size_t{256} << 20;
  constexpr size_t k_chunk_size = size_t{64} << 10;
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  std::string content;
  if (archive_read_open_memory(reader.get(), file.to_string_view().data(), file.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    return content;
  }
  while (content.size() < k_max_module_size) {
    const size_t offset = content.size();
    content.resize(offset + k_chunk_size);
    const la_ssize_t count = archive_read_data(reader.get(), &content[offset], k_chunk_size);
    if (count <= 0) {
      content.resize(offset);
      break;
    }
    content.resize(offset + static_cast<size_t>(count));
  }
  return content;
}

} // namespace

std::string read_modinfo(Bytes file) {
  const std::string decompressed = file.starts_with(k_elf_magic) ? "" : decompress_kernel_module(file);
  try {
    const ElfFile elf(decompressed.empty() ? file : Bytes(decompressed));
    const ElfSection* section = elf.find_section(".modinfo");
    return section != nullptr ? replace_all(section->bytes.to_string_view(), {"\0", 1}, "\n") : "";
  } catch (const Error&) {
    return {};
  }
}

} // namespace cuvet
