// A PyInstaller program is a bootloader with an embedded "CArchive" (PyInstaller/archive/readers.py, since 2.1): member
// data, a table of contents (TOC) and a cookie. Integers are big-endian, and offsets are relative to the archive.
//
//   cookie     8-byte magic   8 u32 archive size   12 u32 TOC offset   16 u32 TOC size   20 u32 Python version
//              24 the 64-byte name of the Python library
//   TOC entry  0 u32 entry size   4 u32 data offset   8 u32 data size   12 u32 uncompressed size
//              16 u8 whether zlib compresses it   17 type   18 NUL-terminated name
//
// The cookie is not the end of the file: ELF section headers or an Authenticode signature may follow it.

#include "facts/package/pyinstaller.hpp"

#include "facts/binary/big_endian.hpp"
#include "util/error.hpp"
#include "util/memoize.hpp"
#include "util/os/scratch_file.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

struct PyInstallerArchive {
  Bytes content;
  Bytes toc;
};

struct PyInstallerEntry {
  std::string_view name;
  char type = 0;
  bool is_compressed = false;
  Bytes data;
  uint64_t size = 0;
  uint64_t record_size = 0;

  // A binary, data, a zip file, a symlink, or a reference to another program's file.
  bool is_extracted() const { return contains("bxZnd", {&type, 1}); }
};

uint64_t read_pyinstaller_integer(Bytes bytes, uint64_t offset) { return read_big_endian(bytes, offset, 4); }

std::optional<PyInstallerArchive> find_pyinstaller_archive(Bytes program) {
  constexpr uint64_t k_max_trailer_size = uint64_t{128} << 10;
  constexpr uint64_t k_cookie_size = 88;
  const uint64_t search_start = program.size() - std::min(program.size(), k_max_trailer_size);
  const Bytes trailer = program.slice_from(search_start);
  std::optional<PyInstallerArchive> archive;
  constexpr std::string_view k_magic = "MEI\014\013\012\013\016";
  // A program that reads such archives contains the magic number too, but no consistent cookie.
  for (auto match = trailer.find(k_magic); match && trailer.contains_range(*match, k_cookie_size);
       match = trailer.find(k_magic, *match + 1)) {
    const uint64_t archive_end = search_start + *match + k_cookie_size;
    const uint64_t archive_size = read_pyinstaller_integer(trailer, *match + 8);
    const uint64_t toc_offset = read_pyinstaller_integer(trailer, *match + 12);
    const uint64_t toc_size = read_pyinstaller_integer(trailer, *match + 16);
    if (archive_size <= archive_end && toc_offset + toc_size + k_cookie_size <= archive_size) {
      const Bytes content = program.slice(archive_end - archive_size, archive_size);
      archive = {content, content.slice(toc_offset, toc_size)};
    }
  }
  return archive;
}

PyInstallerEntry read_pyinstaller_entry(const PyInstallerArchive& archive, uint64_t offset) {
  constexpr uint64_t k_name_offset = 18;
  const Bytes record = archive.toc.slice(offset, read_pyinstaller_integer(archive.toc, offset));
  if (record.size() < k_name_offset) {
    throw Error("corrupt: an entry of the PyInstaller table of contents has only {} bytes", record.size());
  }
  return {.name = record.read_c_string(k_name_offset),
          .type = static_cast<char>(record.read_u8(17)),
          .is_compressed = record.read_u8(16) != 0,
          .data = archive.content.slice(read_pyinstaller_integer(record, 4), read_pyinstaller_integer(record, 8)),
          .size = read_pyinstaller_integer(record, 12),
          .record_size = record.size()};
}

/// A member is identified by the offset of its entry in the TOC.
class PyInstallerStore final : public ContentStore {
public:
  PyInstallerStore(MappedFile file, PyInstallerArchive archive) : m_file(std::move(file)), m_archive(archive) {}

  std::string read_prefix(uint64_t entry_offset, uint64_t /*size*/, size_t prefix_size) const override {
    const PyInstallerEntry entry = read_pyinstaller_entry(m_archive, entry_offset);
    std::string prefix = entry.is_compressed ? make_decompressor(Codec::zlib, entry.data)->read_string(prefix_size)
                                             : std::string(entry.data.to_string_view().substr(0, prefix_size));
    if (prefix.size() != prefix_size) {
      throw Error("truncated or corrupt: it ends before its declared size");
    }
    return prefix;
  }

  MappedFile map(uint64_t entry_offset, uint64_t size) const override {
    const PyInstallerEntry entry = read_pyinstaller_entry(m_archive, entry_offset);
    if (!entry.is_compressed) {
      return {entry.data.slice(0, size), m_file.owner};
    }
    const auto extract_to_scratch = [&] {
      const uint64_t scratch_offset = m_scratch.reserve(size);
      m_scratch.fill(scratch_offset, size,
                     [&](std::span<char> output) { make_decompressor(Codec::zlib, entry.data)->read_exactly(output); });
      return scratch_offset;
    };
    return m_scratch.map(m_scratch_offsets.get(entry_offset, extract_to_scratch), size);
  }

private:
  MappedFile m_file;
  PyInstallerArchive m_archive;
  mutable ScratchFile m_scratch;
  mutable MemoizedMap<uint64_t, uint64_t> m_scratch_offsets;
};

ArchiveEntry make_pyinstaller_member(const PyInstallerEntry& entry, uint64_t entry_offset, const ContentStore& store,
                                     bool is_windows) {
  constexpr uint64_t k_max_link_target_size = 4096;
  if (entry.type == 'd') {
    throw Error("it loads {} from another PyInstaller program (MERGE); check a one-directory build instead",
                entry.name);
  }
  ArchiveEntry member{.path = std::string(entry.name), .size = entry.size, .store = &store, .offset = entry_offset};
  if (is_windows) {
    std::ranges::replace(member.path, '\\', '/');
  }
  if (entry.type == 'n') {
    const std::string target =
        store.read_prefix(entry_offset, entry.size, std::min(entry.size, k_max_link_target_size));
    member.type = FileType::symlink;
    member.link_target = target.substr(0, target.find('\0'));
  }
  return member;
}

} // namespace

bool is_pyinstaller_one_file_program(Bytes program) {
  const std::optional<PyInstallerArchive> archive = find_pyinstaller_archive(program);
  if (!archive) {
    // A truncated PE file stays valid without its cookie, whereas an ELF file loses its section headers.
    constexpr uint64_t k_max_bootloader_size = uint64_t{512} << 10;
    return program.starts_with("MZ") &&
           program.slice(0, std::min(program.size(), k_max_bootloader_size)).find("pyi-runtime-tmpdir");
  }
  try {
    for (uint64_t offset = 0; offset < archive->toc.size();) {
      const PyInstallerEntry entry = read_pyinstaller_entry(*archive, offset);
      if (entry.is_extracted()) {
        return true;
      }
      offset += entry.record_size;
    }
  } catch (const Error&) {
    return true;
  }
  return false;
}

ArchiveListing read_pyinstaller_program(const MappedFile& file, ExtractionQuota& quota) {
  const std::optional<PyInstallerArchive> archive = find_pyinstaller_archive(file.bytes);
  if (!archive) {
    throw Error("truncated or corrupt: the PyInstaller bootloader has no embedded archive");
  }
  ArchiveListing listing{.store = std::make_shared<PyInstallerStore>(file, *archive)};
  for (uint64_t offset = 0; offset < archive->toc.size();) {
    const PyInstallerEntry entry = read_pyinstaller_entry(*archive, offset);
    quota.consume(entry.size);
    // Copied package metadata describes the build environment: its files and requirements are not all bundled.
    if (entry.is_extracted() && !contains(entry.name, ".dist-info")) {
      listing.members.push_back(make_pyinstaller_member(entry, offset, *listing.store, file.bytes.starts_with("MZ")));
    }
    offset += entry.record_size;
  }
  return listing;
}

} // namespace cuvet
