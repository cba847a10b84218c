// A tar has no index, so it is read once, sequentially. Members of an uncompressed tar are mapped in place.

#include "util/error.hpp"
#include "util/fs/archive_members.hpp"
#include "util/os/scratch_file.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <exception>
#include <future>
#include <utility>
#include <vector>

namespace cuvet {
namespace {

constexpr size_t k_tar_read_size = size_t{256} << 10;
constexpr size_t k_tar_chunk_size = size_t{1} << 20;

/// Holds only the first k_member_head_size bytes of each member.
class TarHeadStore final : public ContentStore {
public:
  uint64_t add(std::string_view head) {
    const uint64_t offset = m_scratch.reserve(head.size());
    m_scratch.write(offset, head);
    return offset;
  }

  MappedFile map(uint64_t offset, uint64_t size) const override {
    require_within_head(size);
    return m_scratch.map(offset, size);
  }

  std::string read_prefix(uint64_t offset, uint64_t size, size_t prefix_size) const override {
    require_within_head(prefix_size);
    return m_scratch.read_prefix(offset, size, prefix_size);
  }

private:
  static void require_within_head(uint64_t size) {
    if (size > k_member_head_size) {
      throw Error("it is an archive in an image layer, of which only the first {} bytes are read", k_member_head_size);
    }
  }

  ScratchFile m_scratch;
};

class TarStore final : public ContentStore {
public:
  explicit TarStore(MappedFile file) : m_file(std::move(file)) {}

  MappedFile map(uint64_t offset, uint64_t size) const override {
    return {m_file.bytes.slice(offset, size), m_file.owner};
  }

  /// Holds compressed and sparse members, which cannot be mapped in place.
  ScratchFile scratch;
  TarHeadStore heads;

private:
  MappedFile m_file;
};

std::string to_string_or_empty(const char* text) { return text != nullptr ? text : ""; }

FileType get_tar_entry_type(archive_entry* entry) {
  switch (archive_entry_filetype(entry)) {
  case AE_IFREG: return FileType::regular;
  case AE_IFDIR: return FileType::directory;
  case AE_IFLNK: return FileType::symlink;
  default: return archive_entry_hardlink(entry) != nullptr ? FileType::regular : FileType::special;
  }
}

class TarReader {
public:
  TarReader(const MappedFile& file, ExtractionQuota& quota, ExtractionFilter select_extraction)
      : m_file(file.bytes), m_quota(quota), m_filter(select_extraction), m_store(std::make_shared<TarStore>(file)) {
    archive_read_support_format_tar(m_reader.get());
    archive_read_support_format_empty(m_reader.get());
    int status = ARCHIVE_OK;
    const std::optional<Codec> codec = detect_codec(m_file.to_string_view());
    if (codec) {
      m_decompressor = make_decompressor(*codec, m_file);
      status = archive_read_open(m_reader.get(), this, nullptr, read_decompressed_block, nullptr);
    } else {
      status =
          archive_read_open_memory2(m_reader.get(), m_file.to_string_view().data(), m_file.size(), k_tar_read_size);
    }
    if (status != ARCHIVE_OK) {
      throw_if_decompression_failed();
      throw Error("not a tar archive, or truncated or corrupt");
    }
    quota.get_progress().add_to_total(m_file.size());
  }

  ArchiveListing read(TarTermination termination) && {
    ArchiveListing listing{.store = m_store};
    while (archive_entry* entry = read_header(termination)) {
      listing.members.push_back(read_member(entry));
      report_progress();
      if (archive_read_data_skip(m_reader.get()) != ARCHIVE_OK) {
        if (termination == TarTermination::end_marker || !is_missing_only_padding()) {
          throw_parse_error();
        }
        break;
      }
    }
    throw_if_decompression_failed();
    // The checksum of a compressed stream follows the tar's end marker and padding.
    while (m_decompressor) {
      const size_t length = m_decompressor->read(m_block_buffer);
      if (length == 0) {
        break;
      }
      m_quota.consume(length, 0);
    }
    m_quota.get_progress().advance(m_file.size() - m_reported_bytes);
    return listing;
  }

private:
  // An exception must not unwind through libarchive.
  static la_ssize_t read_decompressed_block(archive* /*reader*/, void* context, const void** buffer) {
    auto& self = *static_cast<TarReader*>(context);
    try {
      *buffer = self.m_block_buffer.data();
      return static_cast<la_ssize_t>(self.m_decompressor->read(self.m_block_buffer));
    } catch (...) {
      self.m_decompression_error = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void throw_if_decompression_failed() const {
    if (m_decompression_error) {
      std::rethrow_exception(m_decompression_error);
    }
  }

  [[noreturn]] void throw_parse_error() const {
    throw_if_decompression_failed();
    throw Error("truncated or corrupt: {}", to_string_or_empty(archive_error_string(m_reader.get())));
  }

  /// Null at the end of the archive.
  archive_entry* read_header(TarTermination termination) {
    const uint64_t header_position = get_position();
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(m_reader.get(), &entry);
    // ARCHIVE_WARN means that a name is not in the locale's encoding; libarchive then returns its raw bytes.
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
      return entry;
    }
    if (status != ARCHIVE_EOF) {
      throw_parse_error();
    }
    // libarchive also reports ARCHIVE_EOF if the input ends where a header should start.
    const bool can_omit_marker = m_decompressor && termination == TarTermination::end_marker_or_stream_end;
    if (get_position() == header_position && !can_omit_marker) {
      throw Error("truncated: the tar archive has no end marker");
    }
    return nullptr;
  }

  uint64_t get_position() const { return static_cast<uint64_t>(archive_filter_bytes(m_reader.get(), 0)); }

  // `umoci insert` ends a layer with the last byte of its last file, and container runtimes accept that.
  bool is_missing_only_padding() const {
    constexpr uint64_t k_block_size = 512;
    return get_position() == m_content_end && m_content_end % k_block_size != 0;
  }

  void report_progress() {
    const uint64_t compressed_bytes = m_decompressor ? m_decompressor->get_consumed_size() : get_position();
    if (compressed_bytes >= m_reported_bytes + k_tar_read_size) {
      m_quota.get_progress().advance(compressed_bytes - m_reported_bytes);
      m_reported_bytes = compressed_bytes;
    }
  }

  std::string_view read_chunk(size_t max_size) {
    const la_ssize_t length = archive_read_data(m_reader.get(), m_read_buffer.data(), max_size);
    if (length < 0) {
      throw_parse_error();
    }
    if (length == 0) {
      throw Error("truncated or corrupt: a member ends before its declared size");
    }
    return {m_read_buffer.data(), static_cast<size_t>(length)};
  }

  ArchiveEntry read_member(archive_entry* entry) {
    const char* hard_link = archive_entry_hardlink(entry);
    ArchiveEntry member{.path = to_string_or_empty(archive_entry_pathname(entry)),
                        .type = get_tar_entry_type(entry),
                        .link_target =
                            to_string_or_empty(hard_link != nullptr ? hard_link : archive_entry_symlink(entry)),
                        .size = static_cast<uint64_t>(archive_entry_size(entry)),
                        .mode = static_cast<uint16_t>(archive_entry_perm(entry))};
    m_content_end = get_position() + member.size;
    // Long names also consume memory, so each 256 bytes count as one more entry.
    m_quota.consume(member.size, 1 + ((member.path.size() + member.link_target.size()) / 256));
    if (member.type != FileType::regular || member.size == 0) {
      return member;
    }
    if (!m_decompressor && archive_entry_sparse_count(entry) == 0) {
      member.store = m_store.get();
      member.offset = get_position();
      return member;
    }
    const std::string_view head = read_chunk(std::min(k_member_head_size, member.size));
    switch (m_filter(member.path, head)) {
    case Extraction::none: break;
    case Extraction::head:
      member.store = &m_store->heads;
      member.offset = m_store->heads.add(head);
      break;
    case Extraction::all: extract_member(member, head); break;
    }
    return member;
  }

  // Writing takes nearly as long as decompressing, so each full chunk is written while the next is decompressed.
  void extract_member(ArchiveEntry& member, std::string_view prefix) {
    ScratchFile& scratch = m_store->scratch;
    member.store = &scratch;
    member.offset = scratch.reserve(member.size);
    uint64_t written_size = 0;
    std::string_view chunk = prefix;
    while (written_size + chunk.size() < member.size) {
      m_read_buffer.swap(m_write_buffer);
      const auto launch_policy =
          chunk.size() == k_tar_chunk_size ? std::launch::async | std::launch::deferred : std::launch::deferred;
      auto pending_write = std::async(
          launch_policy, [&scratch, offset = member.offset + written_size, chunk] { scratch.write(offset, chunk); });
      written_size += chunk.size();
      chunk = read_chunk(std::min(k_tar_chunk_size, member.size - written_size));
      pending_write.get();
      report_progress();
    }
    scratch.write(member.offset + written_size, chunk);
  }

  std::unique_ptr<archive, int (*)(archive*)> m_reader{archive_read_new(), archive_read_free};
  Bytes m_file;
  ExtractionQuota& m_quota;
  ExtractionFilter m_filter;
  std::shared_ptr<TarStore> m_store;
  /// Null for an uncompressed tar.
  std::unique_ptr<Decompressor> m_decompressor;
  std::exception_ptr m_decompression_error;
  std::vector<char> m_block_buffer = std::vector<char>(k_tar_read_size);
  std::vector<char> m_read_buffer = std::vector<char>(k_tar_chunk_size);
  std::vector<char> m_write_buffer = std::vector<char>(k_tar_chunk_size);
  uint64_t m_content_end = 0;
  uint64_t m_reported_bytes = 0;
};

} // namespace

ArchiveListing read_tar(const MappedFile& file, ExtractionQuota& quota, ExtractionFilter select_extraction,
                        TarTermination termination) {
  return TarReader(file, quota, select_extraction).read(termination);
}

} // namespace cuvet
