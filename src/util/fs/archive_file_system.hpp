#pragma once

#include "util/fs/archive_members.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace cuvet {

/// A file system of archive members, with its own root. Add all members before sharing it between threads.
class ArchiveFileSystem final : public FileSystem {
public:
  ArchiveFileSystem();

  /// Later members replace earlier ones. A member whose path contains ".." or is too long is recorded in
  /// get_rejected_paths().
  void add(ArchiveListing listing);
  /// Adds a container image layer, whose whiteout files delete entries of the lower layers.
  void add_layer(ArchiveListing listing);
  const std::vector<std::string>& get_rejected_paths() const { return m_rejected_paths; }

  std::optional<FileStatus> get_status(const std::string& path) const override;
  bool can_access(const std::string& path, AccessMode mode) const override {
    return mode == AccessMode::read && exists(path);
  }
  std::optional<std::string> read_symlink(const std::string& path) const override;
  std::string get_current_directory() const override { return "/"; }
  std::vector<DirectoryEntry> list(const std::string& directory) const override;
  std::string read(const std::string& path, size_t max_size) const override;
  MappedFile map(const std::string& path, AccessPattern access_pattern) const override;

private:
  struct Node {
    FileType type = FileType::directory;
    uint64_t inode = 0;
    uint64_t size = 0;
    const ContentStore* store = nullptr;
    uint64_t offset = 0;
    std::optional<uint16_t> mode;
    std::string link_target;
    std::unique_ptr<std::map<std::string, Node, std::less<>>> children;

    Node* find_child(std::string_view name) const;
  };

  /// Returns null and sets `needs_resolution` at the first symlink or "..".
  const Node* walk_path(std::string_view path, bool& needs_resolution) const;
  /// Follows symlinks. Null if `path` does not exist.
  const Node* find_node(const std::string& path) const;
  const Node& find_node(const std::string& path, FileType type) const;
  Node& create_directories(const std::string& path);
  Node& insert_child(Node& directory, std::string_view name, FileType type);
  void add(ArchiveEntry& member);

  uint64_t m_device;
  uint64_t m_created_node_count = 0;
  Node m_root;
  std::vector<std::shared_ptr<const ContentStore>> m_stores;
  std::vector<std::string> m_rejected_paths;
};

} // namespace cuvet
