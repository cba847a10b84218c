#include "util/fs/archive_members.hpp"
#include "util/os/scratch_file.hpp"

namespace cuvet {

ArchiveListing read_compressed_file(const MappedFile& file, Codec codec, const std::string& name,
                                    ExtractionQuota& quota, ExtractionFilter select_extraction) {
  constexpr size_t k_chunk_size = size_t{256} << 10;
  const auto scratch = std::make_shared<ScratchFile>();
  const auto decompressor = make_decompressor(codec, file.bytes);
  ArchiveEntry member{.path = name};
  std::string chunk = decompressor->read_string(k_chunk_size);
  if (select_extraction(name, std::string_view(chunk).substr(0, k_member_head_size)) != Extraction::none) {
    member.store = scratch.get();
  }
  quota.consume(0);
  quota.get_progress().add_to_total(file.bytes.size());
  uint64_t reported_size = 0;
  // Discarded content is decoded too, to verify the checksum.
  while (!chunk.empty()) {
    quota.consume(chunk.size(), 0);
    if (member.store != nullptr) {
      scratch->write(scratch->reserve(chunk.size()), chunk);
    }
    member.size += chunk.size();
    quota.get_progress().advance(decompressor->get_consumed_size() - reported_size);
    reported_size = decompressor->get_consumed_size();
    chunk = decompressor->read_string(k_chunk_size);
  }
  quota.get_progress().advance(file.bytes.size() - reported_size);
  return {{std::move(member)}, scratch};
}

} // namespace cuvet
