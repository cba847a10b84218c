// A zip archive is read from its end (PKWARE's APPNOTE.TXT, section 4.3). The fields that are used here:
//
//   end record      "PK\5\6"   4 u16 disk   10 u16 entry count   12 u32 directory size   16 u32 directory offset
//   zip64 locator   "PK\6\7"   8 u64 offset of the zip64 end record; it directly precedes the end record
//   zip64 end       "PK\6\6"   16 u32 disk   32 u64 entry count   40 u64 directory size   48 u64 directory offset
//   directory entry "PK\1\2"   5 u8 host system   8 u16 flags   10 u16 method   16 u32 CRC   20 u32 compressed size
//                              24 u32 size   28, 30, 32 u16 sizes of the name, extra fields and comment
//                              38 u32 attributes   42 u32 offset of the local header   46 name
//   local header    "PK\3\4"   26, 28 u16 sizes of the name and extra fields   30 name, extra fields and then the data
//
// A size or offset of 0xffffffff in a directory entry means that its zip64 extra field has the value, whether or not
// the archive has a zip64 end record.
//
// No library on Debian 12 fits: minizip 1.1 ignores that extra field on LP64, libzip has no static archive, and
// libarchive cannot seek to a member.

#include "util/error.hpp"
#include "util/fs/archive_members.hpp"
#include "util/memoize.hpp"
#include "util/os/scratch_file.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <span>

namespace cuvet {
namespace {

constexpr uint16_t k_zip_method_stored = 0;
constexpr uint16_t k_zip_method_deflate = 8;
constexpr uint16_t k_zip_method_bzip2 = 12;
constexpr uint16_t k_zip_method_lzma = 14;
constexpr uint16_t k_zip_method_zstd = 93;
constexpr uint16_t k_zip_method_xz = 95;

struct ZipDirectory {
  Bytes entries;
  uint64_t entry_count = 0;
  /// The file without any data that was prepended to the archive. Offsets are relative to it.
  Bytes archive;
};

struct ZipEntry {
  std::string_view name;
  bool is_encrypted = false;
  bool is_from_unix = false;
  bool is_symlink = false;
  bool has_lzma_end_marker = false;
  /// 0 if it is not recorded.
  uint16_t unix_mode = 0;
  uint16_t method = 0;
  uint32_t crc = 0;
  uint64_t compressed_size = 0;
  uint64_t uncompressed_size = 0;
  uint64_t local_header_offset = 0;
  /// Of the directory entry itself.
  uint64_t record_size = 0;
};

ZipDirectory find_zip_directory(Bytes file) {
  constexpr uint64_t k_end_record_size = 22;
  constexpr uint64_t k_locator_size = 20;
  constexpr uint64_t k_zip64_record_size = 56;
  // A comment of up to UINT16_MAX bytes may follow the end record.
  const uint64_t search_start = file.size() - std::min(file.size(), k_end_record_size + UINT16_MAX);
  const auto match = file.slice_from(search_start).find_last("PK\5\6");
  if (!match) {
    throw Error("truncated or corrupt: the zip archive has no end-of-central-directory record");
  }
  uint64_t end_offset = search_start + *match;
  const Bytes end_record = file.slice(end_offset, k_end_record_size);
  uint64_t disk_index = end_record.read_u16(4);
  uint64_t entry_count = end_record.read_u16(10);
  uint64_t size = end_record.read_u32(12);
  uint64_t offset = end_record.read_u32(16);

  if (end_offset >= k_locator_size && file.slice_from(end_offset - k_locator_size).starts_with("PK\6\7")) {
    Bytes zip64_record = file.slice_from(file.read_u64(end_offset - k_locator_size + 8));
    // The locator's offset does not count prepended data. The record then directly precedes the locator.
    if (!zip64_record.starts_with("PK\6\6") && end_offset >= k_locator_size + k_zip64_record_size) {
      zip64_record = file.slice_from(end_offset - k_locator_size - k_zip64_record_size);
    }
    if (zip64_record.starts_with("PK\6\6")) {
      end_offset = file.get_slice_offset(zip64_record);
      disk_index = zip64_record.read_u32(16);
      entry_count = zip64_record.read_u64(32);
      size = zip64_record.read_u64(40);
      offset = zip64_record.read_u64(48);
    }
  }
  if (disk_index != 0 || !file.slice(0, end_offset).contains_range(offset, size)) {
    throw Error("truncated or corrupt: the zip central directory is not in this file");
  }
  return {file.slice(end_offset - size, size), entry_count, file.slice_from(end_offset - size - offset)};
}

// The zip64 field has only the values that overflowed, in this order.
void apply_zip64_extra_field(Bytes extra_fields, ZipEntry& entry) {
  constexpr uint16_t k_zip64_field_id = 1;
  uint64_t offset = 0;
  while (extra_fields.contains_range(offset, 4) && extra_fields.read_u16(offset) != k_zip64_field_id) {
    offset += 4U + extra_fields.read_u16(offset + 2);
  }
  if (!extra_fields.contains_range(offset, 4)) {
    return;
  }
  Bytes values = extra_fields.slice(offset + 4, extra_fields.read_u16(offset + 2));
  for (uint64_t* value : {&entry.uncompressed_size, &entry.compressed_size, &entry.local_header_offset}) {
    if (*value == UINT32_MAX) {
      *value = values.read_u64(0);
      values = values.slice_from(8);
    }
  }
}

ZipEntry read_zip_entry(const ZipDirectory& directory, uint64_t offset) {
  constexpr uint64_t k_fixed_size = 46;
  constexpr uint8_t k_host_unix = 3;
  constexpr uint32_t k_mode_type_mask = 0170000;
  constexpr uint32_t k_mode_symlink = 0120000;
  const Bytes record = directory.entries.slice_from(offset);
  if (!record.starts_with("PK\1\2")) {
    throw Error("truncated or corrupt: the zip central directory has fewer entries than it declares");
  }
  const Bytes name = record.slice(k_fixed_size, record.read_u16(28));
  const Bytes extra_fields = record.slice(k_fixed_size + name.size(), record.read_u16(30));
  const bool is_from_unix = record.read_u8(5) == k_host_unix;
  const uint32_t unix_mode = record.read_u32(38) >> 16;
  ZipEntry entry{.name = name.to_string_view(),
                 .is_encrypted = (record.read_u16(8) & 1) != 0,
                 .is_from_unix = is_from_unix,
                 .is_symlink = is_from_unix && (unix_mode & k_mode_type_mask) == k_mode_symlink,
                 .has_lzma_end_marker = (record.read_u16(8) & 2) != 0,
                 .unix_mode = static_cast<uint16_t>(is_from_unix ? unix_mode : 0),
                 .method = record.read_u16(10),
                 .crc = record.read_u32(16),
                 .compressed_size = record.read_u32(20),
                 .uncompressed_size = record.read_u32(24),
                 .local_header_offset = record.read_u32(42),
                 .record_size = k_fixed_size + name.size() + extra_fields.size() + record.read_u16(32)};
  apply_zip64_extra_field(extra_fields, entry);
  return entry;
}

Bytes slice_zip_data(const ZipDirectory& directory, const ZipEntry& entry) {
  constexpr uint64_t k_fixed_size = 30;
  if (entry.is_encrypted) {
    throw Error("it is encrypted");
  }
  const Bytes header = directory.archive.slice_from(entry.local_header_offset);
  if (!header.starts_with("PK\3\4") || header.read_u16(8) != entry.method || header.read_u16(26) != entry.name.size()) {
    throw Error("corrupt: its zip local header does not match the central directory");
  }
  return header.slice(k_fixed_size + header.read_u16(26) + header.read_u16(28), entry.compressed_size);
}

std::unique_ptr<Decompressor> make_zip_decompressor(const ZipEntry& entry, Bytes data) {
  switch (entry.method) {
  case k_zip_method_deflate: return make_decompressor(Codec::deflate, data);
  case k_zip_method_bzip2: return make_decompressor(Codec::bzip2, data);
  case k_zip_method_zstd: return make_decompressor(Codec::zstd, data);
  case k_zip_method_xz: return make_decompressor(Codec::xz, data);
  case k_zip_method_lzma:
    // Section 5.8.8: a u16 version, the u16 size of the properties (always 5), the properties and the stream.
    return make_raw_lzma_decompressor(data.slice(4, 5),
                                      entry.has_lzma_end_marker ? std::nullopt : std::optional(entry.uncompressed_size),
                                      data.slice_from(9));
  default:
    throw Error("its zip compression method is {}; only stored, deflate, bzip2, LZMA, zstd and xz are supported",
                entry.method);
  }
}

void verify_zip_crc(const ZipEntry& entry, std::string_view content) {
  if (libdeflate_crc32(0, content.data(), content.size()) != entry.crc) {
    throw Error("corrupt: its content does not match the declared CRC");
  }
}

// libdeflate is twice as fast as zlib, but needs the whole output buffer at once.
void inflate_zip_member(Bytes compressed, std::span<char> output) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (libdeflate_deflate_decompress(decompressor.get(), compressed.to_string_view().data(), compressed.size(),
                                    output.data(), output.size(), nullptr) != LIBDEFLATE_SUCCESS) {
    throw Error("corrupt: its deflate stream is invalid, or does not have the declared size");
  }
}

/// A member is identified by the offset of its entry in the central directory.
class ZipStore final : public ContentStore {
public:
  ZipStore(MappedFile file, ZipDirectory directory, ProgressTracker& progress)
      : m_file(std::move(file)), m_directory(directory), m_progress(progress) {}

  std::string read_prefix(uint64_t entry_offset, uint64_t /*size*/, size_t count) const override {
    const ZipEntry entry = read_zip_entry(m_directory, entry_offset);
    const Bytes data = slice_zip_data(m_directory, entry);
    std::string prefix = entry.method == k_zip_method_stored ? std::string(data.to_string_view().substr(0, count))
                                                             : make_zip_decompressor(entry, data)->read_string(count);
    if (prefix.size() != count) {
      throw Error("truncated or corrupt: it ends before its declared size");
    }
    if (count == entry.uncompressed_size) {
      verify_zip_crc(entry, prefix);
    }
    return prefix;
  }

  MappedFile map(uint64_t entry_offset, uint64_t size) const override {
    const ZipEntry entry = read_zip_entry(m_directory, entry_offset);
    const Bytes data = slice_zip_data(m_directory, entry);
    if (entry.method != k_zip_method_stored) {
      return m_scratch.map(m_scratch_offsets.get(entry_offset, [&] { return extract_to_scratch(data, entry); }), size);
    }
    const Bytes content = data.slice(0, size);
    m_verified_entries.get(entry_offset, [&] {
      verify_zip_crc(entry, content.to_string_view());
      return true;
    });
    return {content, m_file.owner};
  }

private:
  /// Returns the offset in m_scratch.
  uint64_t extract_to_scratch(Bytes compressed, const ZipEntry& entry) const {
    constexpr uint64_t k_max_deflate_ratio = 1032;
    const bool is_deflate = entry.method == k_zip_method_deflate;
    if (is_deflate && entry.uncompressed_size / k_max_deflate_ratio > compressed.size()) {
      throw Error("corrupt: its declared size exceeds the maximum deflate ratio");
    }
    const uint64_t scratch_offset = m_scratch.reserve(entry.uncompressed_size);
    m_progress.add_to_total(entry.uncompressed_size);
    m_scratch.fill(scratch_offset, entry.uncompressed_size, [&](std::span<char> output) {
      if (is_deflate) {
        inflate_zip_member(compressed, output);
      } else {
        make_zip_decompressor(entry, compressed)->read_exactly(output);
      }
      verify_zip_crc(entry, {output.data(), output.size()});
    });
    m_progress.advance(entry.uncompressed_size);
    return scratch_offset;
  }

  MappedFile m_file;
  ZipDirectory m_directory;
  ProgressTracker& m_progress;
  mutable ScratchFile m_scratch;
  mutable MemoizedMap<uint64_t, uint64_t> m_scratch_offsets;
  mutable MemoizedMap<uint64_t, bool> m_verified_entries;
};

ArchiveEntry make_zip_member(const ZipEntry& entry, uint64_t entry_offset, const ContentStore& store) {
  constexpr uint64_t k_max_link_target_size = 4096;
  ArchiveEntry member{
      .path = std::string(entry.name), .size = entry.uncompressed_size, .store = &store, .offset = entry_offset};
  if (entry.unix_mode != 0) {
    member.mode = static_cast<uint16_t>(entry.unix_mode & 07777);
  }
  if (!entry.is_from_unix) {
    std::ranges::replace(member.path, '\\', '/');
  }
  if (member.path.ends_with('/')) {
    member.type = FileType::directory;
  } else if (entry.is_symlink) {
    member.type = FileType::symlink;
    member.link_target = store.read_prefix(entry_offset, member.size, std::min(member.size, k_max_link_target_size));
  }
  return member;
}

} // namespace

ArchiveListing read_zip(const MappedFile& file, ExtractionQuota& quota) {
  const ZipDirectory directory = find_zip_directory(file.bytes);
  quota.consume(0, directory.entry_count);

  ArchiveListing listing{.store = std::make_shared<ZipStore>(file, directory, quota.get_progress())};
  // Some writers let the 16-bit entry_count overflow, so further entries are read too.
  uint64_t offset = 0;
  while (listing.members.size() < directory.entry_count || directory.entries.slice_from(offset).starts_with("PK\1\2")) {
    const ZipEntry entry = read_zip_entry(directory, offset);
    listing.members.push_back(make_zip_member(entry, offset, *listing.store));
    quota.consume(entry.uncompressed_size, listing.members.size() > directory.entry_count ? 1 : 0);
    offset += entry.record_size;
  }
  return listing;
}

} // namespace cuvet
