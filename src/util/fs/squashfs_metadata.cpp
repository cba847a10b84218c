// A SquashFS 4.0 image is a superblock, the data blocks, and then tables of inodes, directories and fragments, which
// are stored in metadata blocks of 8 KiB. See Documentation/filesystems/squashfs.rst in Linux.
//
// libsquashfuse parses the tables and provides the codecs. It reads only from a file descriptor, so it gets an
// in-memory file with the superblock and the tables, and no data. It also trusts the image: each offset, index and name
// length is validated here before the library uses it.

#include "util/fs/squashfs_metadata.hpp"

#include "util/error.hpp"
#include "util/os/anonymous_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <set>

extern "C" {
#include <squashfuse.h>

#ifdef CUVET_OMIT_LZO
// The static libsquashfuse refers to liblzo2, whose GPL does not allow a static release. LZO images are rejected.
int lzo1x_decompress_safe() { return -1; } // NOLINT(misc-use-internal-linkage)
#endif
}

namespace cuvet {
namespace {

constexpr uint64_t k_superblock_size = sizeof(squashfs_super_block);
constexpr uint32_t k_min_squashfs_block_size = 4096;
constexpr uint64_t k_max_table_size = uint64_t{128} << 20;
constexpr uint64_t k_max_total_path_size = uint64_t{256} << 20;
constexpr uint64_t k_max_blocks_per_file = uint64_t{4} << 20;
constexpr size_t k_max_squashfs_path_length = 4096;
constexpr int k_max_squashfs_depth = 256;

void require_valid(bool is_valid, std::string_view structure_name) {
  if (!is_valid) {
    throw Error("the SquashFS image has a corrupt {}", structure_name);
  }
}

squashfs_super_block read_superblock(Bytes image) {
  require_valid(image.size() >= k_superblock_size, "superblock");
  const auto superblock = image.read<squashfs_super_block>(0);
  if (superblock.s_magic != SQUASHFS_MAGIC || superblock.s_major != SQUASHFS_MAJOR || superblock.s_minor != 0) {
    throw Error("the file system is not SquashFS version 4.0, the only version that cuvet reads");
  }
  if (superblock.compression == LZO_COMPRESSION || sqfs_decompressor_get(superblock.compression) == nullptr) {
    const char* name = sqfs_compression_name(superblock.compression);
    throw Error("the SquashFS image uses {} compression, which cuvet does not read; extract it with unsquashfs",
                name != nullptr ? name : "an unknown");
  }
  if (superblock.bytes_used > image.size()) {
    throw Error("the SquashFS image is truncated: it has {} of {} bytes", image.size(), superblock.bytes_used);
  }
  require_valid(std::has_single_bit(superblock.block_size) && superblock.block_size >= k_min_squashfs_block_size &&
                    superblock.block_size <= SQUASHFS_FILE_MAX_SIZE &&
                    superblock.inode_table_start >= k_superblock_size &&
                    superblock.inode_table_start < superblock.directory_table_start &&
                    superblock.directory_table_start <= superblock.bytes_used,
                "superblock");
  if (superblock.bytes_used - superblock.inode_table_start > k_max_table_size) {
    throw Error("the tables of the SquashFS image exceed the limit of {} MiB", k_max_table_size >> 20);
  }
  return superblock;
}

SquashfsBlock decode_block(uint64_t offset, uint32_t header) {
  SquashfsBlock block{offset};
  sqfs_data_header(header, &block.is_compressed, &block.stored_size);
  return block;
}

FileType get_inode_type(const sqfs_inode& inode) {
  switch (inode.base.inode_type) {
  case SQUASHFS_REG_TYPE:
  case SQUASHFS_LREG_TYPE: return FileType::regular;
  case SQUASHFS_DIR_TYPE:
  case SQUASHFS_LDIR_TYPE: return FileType::directory;
  case SQUASHFS_SYMLINK_TYPE:
  case SQUASHFS_LSYMLINK_TYPE: return FileType::symlink;
  default: return FileType::special;
  }
}

/// The state of one traversal of the directory tree.
struct SquashfsTraversal {
  ExtractionQuota& quota;
  std::vector<ArchiveEntry> entries;
  /// By inode reference, the index in `entries` of each file that has several names.
  std::map<uint64_t, size_t> hard_link_indexes;
  std::set<uint64_t> visited_directories;
  uint64_t total_path_size = 0;
  /// The library copies as many bytes as the 16-bit length of a name specifies.
  std::vector<char> name_buffer = std::vector<char>(UINT16_MAX + 2);
};

} // namespace

class SquashfsMetadata::Tables {
public:
  explicit Tables(const MappedFile& image) : superblock(read_superblock(image.bytes)), m_image(image) {
    squashfs_super_block relocated = superblock;
    relocated.inode_table_start = convert_offset(superblock.inode_table_start);
    relocated.directory_table_start = convert_offset(superblock.directory_table_start);
    // The library's lookup tables have no bounds checks. Only that of the fragments is needed; see read_fragment_block.
    relocated.no_ids = 0;
    relocated.fragments = 0;
    relocated.lookup_table_start = UINT64_MAX;
    relocated.xattr_id_table_start = UINT64_MAX;
    const auto relocated_bytes = std::bit_cast<std::array<char, k_superblock_size>>(relocated);
    m_file.append({relocated_bytes.data(), relocated_bytes.size()});

    constexpr uint64_t k_copy_size = uint64_t{1} << 20;
    std::string buffer;
    for (uint64_t offset = superblock.inode_table_start; offset < superblock.bytes_used; offset += buffer.size()) {
      buffer.resize(std::min<uint64_t>(k_copy_size, superblock.bytes_used - offset));
      copy_file_bytes(image, offset, buffer);
      m_file.append(buffer);
    }
    require_valid(sqfs_init(&m_library, m_file.get_fd(), 0) == SQFS_OK, "superblock");
  }
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;
  ~Tables() { sqfs_destroy(&m_library); }

  void list_directory(uint64_t inode_reference, const std::string& path, int depth, SquashfsTraversal& traversal) {
    if (depth > k_max_squashfs_depth) {
      throw Error("directories in the SquashFS image nest deeper than the limit of {}", k_max_squashfs_depth);
    }
    if (!traversal.visited_directories.insert(inode_reference).second) {
      throw Error("the SquashFS image has a directory cycle at {}", path);
    }
    sqfs_inode inode = read_inode(inode_reference);
    sqfs_dir directory{};
    require_valid(get_inode_type(inode) == FileType::directory &&
                      sqfs_dir_open(&m_library, &inode, &directory, 0) == SQFS_OK,
                  "directory");
    if (directory.total == 0) {
      return;
    }
    validate_cursor(directory.cur, "directory");
    sqfs_dir_entry child{};
    sqfs_dentry_init(&child, traversal.name_buffer.data());
    sqfs_err status = SQFS_OK;
    std::string previous_name;
    while (sqfs_dir_next(&m_library, &directory, &child, &status)) {
      const std::string name(child.name, child.name_size);
      // Names are sorted, so this also rejects a duplicate, which would hide a file.
      require_valid(name > previous_name && name.size() <= SQUASHFS_NAME_LEN && name != "." && name != ".." &&
                        name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
                    "directory entry");
      previous_name = name;
      const std::string child_path = format("{}/{}", path, name);
      if (add_entry(child.inode, child_path, traversal) == FileType::directory) {
        list_directory(child.inode, child_path, depth + 1, traversal);
      }
    }
    require_valid(status == SQFS_OK, "directory");
  }

  SquashfsFileLayout read_layout(uint64_t inode_reference, uint64_t prefix_size) {
    const uint64_t block_count = sqfs_divceil(prefix_size, superblock.block_size);
    if (block_count > k_max_blocks_per_file) {
      throw Error("the file has more SquashFS blocks than the limit of {}", k_max_blocks_per_file);
    }
    SquashfsFileLayout layout;
    std::unique_lock lock(m_mutex);
    sqfs_inode inode = read_inode(inode_reference);
    sqfs_blocklist list{};
    sqfs_blocklist_init(&m_library, &inode, &list);
    while (list.remain > 0 && layout.blocks.size() < block_count) {
      require_valid(sqfs_blocklist_next(&list) == SQFS_OK, "block list");
      layout.blocks.push_back(decode_block(list.block, list.header));
    }
    // read_fragment_block reads the image, which may be demand-paged.
    lock.unlock();
    if (layout.blocks.size() < block_count) {
      layout.blocks.push_back(read_fragment_block(inode.xtra.reg.frag_idx));
      layout.fragment_offset = inode.xtra.reg.frag_off;
    }
    require_valid(layout.blocks.size() == block_count, "block list");
    return layout;
  }

  const squashfs_super_block superblock;

private:
  /// Converts an offset in the image to one in `m_file`.
  uint64_t convert_offset(uint64_t offset) const {
    require_valid(offset >= superblock.inode_table_start && offset <= superblock.bytes_used, "table offset");
    return offset - superblock.inode_table_start + k_superblock_size;
  }

  // The library reads beyond a metadata block if the cursor's offset exceeds the block's size.
  void validate_cursor(const sqfs_md_cursor& cursor, std::string_view structure_name) {
    auto size = m_metadata_block_sizes.find(cursor.block);
    if (size == m_metadata_block_sizes.end()) {
      sqfs_block* block = nullptr;
      size_t stored_size = 0;
      require_valid(sqfs_md_block_read(&m_library, cursor.block, &stored_size, &block) == SQFS_OK, structure_name);
      size = m_metadata_block_sizes.emplace(cursor.block, block->size).first;
      sqfs_block_dispose(block);
    }
    require_valid(cursor.offset < size->second, structure_name);
  }

  sqfs_inode read_inode(uint64_t inode_reference) {
    sqfs_md_cursor cursor{};
    sqfs_md_cursor_inode(&cursor, inode_reference, k_superblock_size);
    validate_cursor(cursor, "inode");
    // sqfs_inode_get reads through the whole target of an extended symlink, so its length is checked first.
    squashfs_symlink_inode symlink{};
    sqfs_md_cursor symlink_cursor = cursor;
    require_valid(sqfs_md_read(&m_library, &cursor, &symlink, sizeof(squashfs_base_inode)) == SQFS_OK, "inode");
    if (symlink.inode_type == SQUASHFS_SYMLINK_TYPE || symlink.inode_type == SQUASHFS_LSYMLINK_TYPE) {
      require_valid(sqfs_md_read(&m_library, &symlink_cursor, &symlink, sizeof(symlink)) == SQFS_OK &&
                        symlink.symlink_size <= k_max_squashfs_path_length,
                    "symlink");
    }
    sqfs_inode inode{};
    require_valid(sqfs_inode_get(&m_library, &inode, inode_reference) == SQFS_OK, "inode");
    return inode;
  }

  SquashfsBlock read_fragment_block(uint32_t index) {
    constexpr uint32_t k_entries_per_block = SQUASHFS_METADATA_SIZE / sizeof(squashfs_fragment_entry);
    require_valid(index < superblock.fragments && superblock.fragment_table_start < superblock.bytes_used,
                  "fragment table");
    std::array<char, sizeof(uint64_t)> pointer{};
    copy_file_bytes(m_image, superblock.fragment_table_start + (index / k_entries_per_block * pointer.size()), pointer);
    sqfs_md_cursor cursor{static_cast<sqfs_off_t>(convert_offset(std::bit_cast<uint64_t>(pointer))),
                          index % k_entries_per_block * sizeof(squashfs_fragment_entry)};
    const std::lock_guard lock(m_mutex);
    validate_cursor(cursor, "fragment table");
    squashfs_fragment_entry entry{};
    require_valid(sqfs_md_read(&m_library, &cursor, &entry, sizeof(entry)) == SQFS_OK, "fragment table");
    const SquashfsBlock block = decode_block(entry.start_block, entry.size);
    require_valid(block.stored_size != 0, "fragment table");
    return block;
  }

  FileType add_entry(uint64_t inode_reference, const std::string& path, SquashfsTraversal& traversal) {
    sqfs_inode inode = read_inode(inode_reference);
    ArchiveEntry entry{.path = path, .type = get_inode_type(inode)};
    entry.mode = static_cast<uint16_t>(inode.base.mode & 07777);
    if (entry.type == FileType::symlink) {
      entry.link_target.resize(inode.xtra.symlink_size);
      require_valid(sqfs_md_read(&m_library, &inode.next, entry.link_target.data(), entry.link_target.size()) ==
                        SQFS_OK,
                    "symlink");
    } else if (entry.type == FileType::regular) {
      entry.size = inode.xtra.reg.file_size;
      entry.offset = inode_reference;
      if (inode.nlink > 1) {
        const auto [first_name, is_first] =
            traversal.hard_link_indexes.emplace(inode_reference, traversal.entries.size());
        entry.link_target = is_first ? "" : traversal.entries[first_name->second].path;
      }
    }
    traversal.quota.consume(0);
    traversal.total_path_size += path.size() + entry.link_target.size();
    if (path.size() > k_max_squashfs_path_length || traversal.total_path_size > k_max_total_path_size) {
      throw Error("the paths in the SquashFS image exceed the limit of {} bytes each or {} MiB in total",
                  k_max_squashfs_path_length, k_max_total_path_size >> 20);
    }
    return traversal.entries.emplace_back(std::move(entry)).type;
  }

  friend class SquashfsMetadata;

  MappedFile m_image;
  AnonymousFile m_file;
  /// Guards the members below.
  std::mutex m_mutex;
  sqfs m_library{};
  std::map<sqfs_off_t, size_t> m_metadata_block_sizes;
};

SquashfsMetadata::SquashfsMetadata(const MappedFile& image) : m_tables(std::make_unique<Tables>(image)) {}
SquashfsMetadata::~SquashfsMetadata() = default;

uint32_t SquashfsMetadata::get_block_size() const { return m_tables->superblock.block_size; }

std::vector<ArchiveEntry> SquashfsMetadata::list_entries(ExtractionQuota& quota) const {
  SquashfsTraversal traversal{quota};
  const std::lock_guard lock(m_tables->m_mutex);
  m_tables->list_directory(m_tables->superblock.root_inode, "", 0, traversal);
  return std::move(traversal.entries);
}

SquashfsFileLayout SquashfsMetadata::read_layout(uint64_t inode_reference, uint64_t prefix_size) const {
  return m_tables->read_layout(inode_reference, prefix_size);
}

std::optional<size_t> SquashfsMetadata::decompress_block(std::span<char> input, std::span<char> output) const {
  size_t size = output.size();
  const sqfs_decompressor decompress = sqfs_decompressor_get(m_tables->superblock.compression);
  return decompress(input.data(), input.size(), output.data(), &size) == SQFS_OK ? std::optional(size) : std::nullopt;
}

void copy_file_bytes(const MappedFile& file, uint64_t offset, std::span<char> buffer) {
  const Bytes source = file.bytes.slice(offset, buffer.size());
  if (!file.read_at) {
    std::ranges::copy(source.to_string_view(), buffer.begin());
  } else if (file.read_at(offset, buffer) != buffer.size()) {
    throw Error("the file was truncated while it was read");
  }
}

} // namespace cuvet
