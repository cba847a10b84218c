// The content of a SquashFS file is a run of separately compressed blocks (128 KiB by default). A block that does not
// compress is stored as it is, and one of zeros is omitted. Small files and tails share fragment blocks.

#include "util/fs/squashfs.hpp"

#include "util/error.hpp"
#include "util/fs/archive_file_system.hpp"
#include "util/fs/squashfs_metadata.hpp"
#include "util/os/demand_paging.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

namespace cuvet {

class SquashfsStore final : public ContentStore, public std::enable_shared_from_this<SquashfsStore> {
public:
  SquashfsStore(MappedFile image, std::shared_ptr<ExtractionQuota> quota)
      : m_image(std::move(image)), m_metadata(m_image), m_quota(std::move(quota)) {}

  std::vector<ArchiveEntry> list_entries() {
    std::vector<ArchiveEntry> entries = m_metadata.list_entries(*m_quota);
    for (ArchiveEntry& entry : entries) {
      if (entry.type == FileType::regular) {
        entry.store = this;
        m_paths.emplace(entry.offset, entry.path);
      }
    }
    return entries;
  }

  MappedFile map(uint64_t inode_reference, uint64_t size) const override {
    // Parsers read most of a small file, and a page fault costs more than the copy.
    constexpr uint64_t k_max_copied_size = uint64_t{32} << 10;
    if (size <= k_max_copied_size) {
      auto content = std::make_shared<const std::string>(read_prefix(inode_reference, size, size));
      return {Bytes(*content), content};
    }
    return record_errors(inode_reference, [&] {
      consume_quota_once(inode_reference, size);
      const auto source = std::make_shared<const FileSource>(shared_from_this(), inode_reference,
                                                             m_metadata.read_layout(inode_reference, size));
      MappedFile file = map_on_demand(source, size, m_metadata.get_block_size());
      file.read_at = [source, size](uint64_t offset, std::span<char> buffer) {
        buffer = buffer.first(std::min<uint64_t>(buffer.size(), size - std::min(offset, size)));
        source->read_range(offset, buffer);
        return buffer.size();
      };
      return file;
    });
  }

  std::string read_prefix(uint64_t inode_reference, uint64_t /*size*/, size_t prefix_size) const override {
    return record_errors(inode_reference, [&] {
      const SquashfsFileLayout layout = m_metadata.read_layout(inode_reference, prefix_size);
      m_quota->consume(prefix_size, 0);
      std::string content(prefix_size, '\0');
      read_file_range(layout, 0, content);
      return content;
    });
  }

  void throw_if_read_failed() const {
    const std::lock_guard lock(m_mutex);
    if (!m_failures.empty()) {
      const auto& [inode_reference, cause] = *m_failures.begin();
      throw Error("its file {} cannot be read: {}", m_paths.at(inode_reference), cause);
    }
  }

private:
  class FileSource final : public PageSource {
  public:
    FileSource(std::shared_ptr<const SquashfsStore> store, uint64_t inode_reference, SquashfsFileLayout layout)
        : m_store(std::move(store)), m_inode_reference(inode_reference), m_layout(std::move(layout)) {}

    void read_range(uint64_t offset, std::span<char> buffer) const override {
      m_store->record_errors(m_inode_reference, [&] { m_store->read_file_range(m_layout, offset, buffer); });
    }
    void record_failure(std::string_view cause) const override { m_store->record_failure(m_inode_reference, cause); }

  private:
    std::shared_ptr<const SquashfsStore> m_store;
    uint64_t m_inode_reference;
    SquashfsFileLayout m_layout;
  };

  void record_failure(uint64_t inode_reference, std::string_view cause) const {
    const std::lock_guard lock(m_mutex);
    m_failures.emplace(inode_reference, cause);
  }

  template <typename Function>
  std::invoke_result_t<Function> record_errors(uint64_t inode_reference, Function function) const {
    try {
      return function();
    } catch (const Error& error) {
      record_failure(inode_reference, error.what());
      throw;
    }
  }

  // A parser can scan all of a mapping, even after a read has failed.
  void consume_quota_once(uint64_t inode_reference, uint64_t size) const {
    const std::lock_guard lock(m_mutex);
    if (!m_mapped_inodes.contains(inode_reference)) {
      m_quota->consume(size, 0);
      m_mapped_inodes.insert(inode_reference);
    }
  }

  void read_file_range(const SquashfsFileLayout& layout, uint64_t offset, std::span<char> buffer) const {
    const uint32_t block_size = m_metadata.get_block_size();
    while (!buffer.empty()) {
      const size_t index = offset / block_size;
      const size_t size = std::min<size_t>(buffer.size(), block_size - (offset % block_size));
      const uint64_t start = index + 1 == layout.blocks.size() ? layout.fragment_offset.value_or(0) : 0;
      read_block_range(layout.blocks[index], start + (offset % block_size), buffer.first(size));
      offset += size;
      buffer = buffer.subspan(size);
    }
  }

  void read_block_range(const SquashfsBlock& block, uint64_t offset, std::span<char> buffer) const {
    const uint32_t block_size = m_metadata.get_block_size();
    require_valid_block(block, block.stored_size <= block_size &&
                                   m_image.bytes.contains_range(block.offset, block.stored_size));
    if (block.stored_size == 0) {
      std::ranges::fill(buffer, '\0');
    } else if (!block.is_compressed) {
      require_valid_block(block, offset + buffer.size() <= block.stored_size);
      copy_file_bytes(m_image, block.offset + offset, buffer);
    } else if (offset == 0 && buffer.size() == block_size) {
      require_valid_block(block, decompress_block(block, buffer) == block_size);
    } else {
      const std::shared_ptr<const std::string> content = get_cached_block(block);
      require_valid_block(block, offset + buffer.size() <= content->size());
      content->copy(buffer.data(), buffer.size(), offset);
    }
  }

  static void require_valid_block(const SquashfsBlock& block, bool is_valid) {
    if (!is_valid) {
      throw Error("the SquashFS block at offset {} is corrupt", block.offset);
    }
  }

  size_t decompress_block(const SquashfsBlock& block, std::span<char> output) const {
    m_quota->consume(output.size(), 0);
    std::string input(block.stored_size, '\0');
    copy_file_bytes(m_image, block.offset, input);
    const size_t size = m_metadata.decompress_block(input, output).value_or(0);
    require_valid_block(block, size != 0);
    return size;
  }

  // The lock is not held during the read, which may fault in a block of an enclosing image.
  std::shared_ptr<const std::string> get_cached_block(const SquashfsBlock& block) const {
    constexpr size_t k_max_cache_size = size_t{32} << 20;
    std::unique_lock lock(m_mutex);
    if (const auto cached = m_cached_blocks.find(block); cached != m_cached_blocks.end()) {
      return cached->second;
    }
    lock.unlock();
    auto content = std::make_shared<std::string>(m_metadata.get_block_size(), '\0');
    content->resize(decompress_block(block, *content));
    lock.lock();
    if (m_cached_blocks.emplace(block, content).second) {
      m_eviction_queue.push_back(block);
    }
    if (m_eviction_queue.size() > k_max_cache_size / m_metadata.get_block_size()) {
      m_cached_blocks.erase(m_eviction_queue.front());
      m_eviction_queue.pop_front();
    }
    return content;
  }

  MappedFile m_image;
  SquashfsMetadata m_metadata;
  std::shared_ptr<ExtractionQuota> m_quota;
  /// By inode reference.
  std::map<uint64_t, std::string> m_paths;

  /// Guards the members below.
  mutable std::mutex m_mutex;
  mutable std::map<SquashfsBlock, std::shared_ptr<const std::string>> m_cached_blocks;
  mutable std::deque<SquashfsBlock> m_eviction_queue;
  mutable std::set<uint64_t> m_mapped_inodes;
  /// The first error of each file, by inode reference.
  mutable std::map<uint64_t, std::string> m_failures;
};

SquashfsImage::SquashfsImage(const MappedFile& file, uint64_t offset, uint64_t size,
                             std::shared_ptr<ExtractionQuota> quota) {
  MappedFile image{file.bytes.slice(offset, size), file.owner};
  if (file.read_at) {
    image.read_at = [read_at = file.read_at, offset](uint64_t image_offset, std::span<char> buffer) {
      return read_at(offset + image_offset, buffer);
    };
  }
  const auto store = std::make_shared<SquashfsStore>(std::move(image), std::move(quota));
  const auto files = std::make_shared<ArchiveFileSystem>();
  files->add({store->list_entries(), store});
  m_store = store;
  m_file_system = files;
}

void SquashfsImage::throw_if_read_failed() const { m_store->throw_if_read_failed(); }

} // namespace cuvet
