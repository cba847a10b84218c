#pragma once

// Archive members are never extracted to their own paths. Required content goes to one unlinked scratch file, so a
// member or link cannot write outside it, and no file remains however the process exits.

#include "util/fs/decompressor.hpp"
#include "util/fs/file_system.hpp"
#include "util/progress.hpp"

#include <atomic>

namespace cuvet {

/// Holds the content of an archive's members. Thread-safe.
class ContentStore {
public:
  virtual ~ContentStore() = default;

  virtual MappedFile map(uint64_t offset, uint64_t size) const = 0;
  /// The first `prefix_size` bytes of a member; `prefix_size` must not exceed `size`.
  virtual std::string read_prefix(uint64_t offset, uint64_t size, size_t prefix_size) const;
};

struct ArchiveEntry {
  std::string path;
  FileType type = FileType::regular;
  /// The target of a symlink, or of a hard link if `type` is regular.
  std::string link_target;
  uint64_t size = 0;
  /// Null for a skipped member, which reads as empty.
  const ContentStore* store = nullptr;
  uint64_t offset = 0;
  /// As FileStatus::mode.
  std::optional<uint16_t> mode;
};

struct ArchiveListing {
  std::vector<ArchiveEntry> members;
  std::shared_ptr<const ContentStore> store;
};

/// Size and entry limits, shared by an archive and all archives nested in it.
class ExtractionQuota {
public:
  ExtractionQuota(uint64_t compressed_size, ProgressTracker& progress);

  /// Throws Error once the total size or entry count exceeds its limit.
  void consume(uint64_t byte_count, uint64_t entry_count = 1);
  ProgressTracker& get_progress() const { return m_progress; }

private:
  uint64_t m_max_bytes;
  std::atomic<uint64_t> m_used_bytes = 0;
  std::atomic<uint64_t> m_entry_count = 0;
  ProgressTracker& m_progress;
};

/// How much of a member is kept from a compressed stream. A member with only its head can be read but not mapped.
enum class Extraction : uint8_t { none, head, all };

constexpr size_t k_member_head_size = 1024;

/// Decides from a member's `path` and the first k_member_head_size bytes of its content.
using ExtractionFilter = Extraction (*)(std::string_view path, std::string_view head);

/// What shows that a tar is complete.
enum class TarTermination : uint8_t {
  end_marker,
  /// For image layers: umoci writes no end marker, and container runtimes accept that.
  end_marker_or_stream_end,
};

// These functions throw Error with the cause only; the caller adds the path.

/// Reads a tar that is uncompressed, or has a codec that detect_codec recognizes.
ArchiveListing read_tar(const MappedFile& file, ExtractionQuota& quota, ExtractionFilter select_extraction,
                        TarTermination termination = TarTermination::end_marker_or_stream_end);
/// Lists a compressed stream as one member called `name`.
ArchiveListing read_compressed_file(const MappedFile& file, Codec codec, const std::string& name,
                                    ExtractionQuota& quota, ExtractionFilter select_extraction);
/// Members are decompressed on first access.
ArchiveListing read_zip(const MappedFile& file, ExtractionQuota& quota);

} // namespace cuvet
