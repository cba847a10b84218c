#include "util/fs/archive_members.hpp"

#include "util/error.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr uint64_t k_min_extraction_limit = uint64_t{1} << 30;
constexpr uint64_t k_max_compression_ratio = 200;
constexpr uint64_t k_max_extraction_limit = uint64_t{512} << 30;
constexpr uint64_t k_max_archive_entries = 1'000'000;

} // namespace

std::string ContentStore::read_prefix(uint64_t offset, uint64_t size, size_t prefix_size) const {
  return std::string(map(offset, size).bytes.to_string_view().substr(0, prefix_size));
}

ExtractionQuota::ExtractionQuota(uint64_t compressed_size, ProgressTracker& progress)
    : m_max_bytes(
          std::clamp(compressed_size * k_max_compression_ratio, k_min_extraction_limit, k_max_extraction_limit)),
      m_progress(progress) {}

void ExtractionQuota::consume(uint64_t byte_count, uint64_t entry_count) {
  if (byte_count > m_max_bytes || m_used_bytes.fetch_add(byte_count) + byte_count > m_max_bytes) {
    throw Error("the uncompressed size exceeds {} MiB, the limit of {} times the archive size", m_max_bytes >> 20,
                k_max_compression_ratio);
  }
  if (entry_count > k_max_archive_entries ||
      m_entry_count.fetch_add(entry_count) + entry_count > k_max_archive_entries) {
    throw Error("the archive has more entries than the limit of {}", k_max_archive_entries);
  }
}

} // namespace cuvet
