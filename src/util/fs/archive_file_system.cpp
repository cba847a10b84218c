#include "util/fs/archive_file_system.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <atomic>

namespace cuvet {
namespace {

constexpr size_t k_max_member_path_length = 4096;
constexpr size_t k_max_member_depth = 256;
// Includes directories that exist only as components of member paths.
constexpr uint64_t k_max_node_count = 1'500'000;

constexpr std::string_view k_whiteout_prefix = ".wh.";
constexpr std::string_view k_opaque_whiteout = ".wh..wh..opq";

uint64_t allocate_device_number() {
  static std::atomic<uint64_t> s_next_device_number = uint64_t{1} << 63;
  return s_next_device_number++;
}

} // namespace

ArchiveFileSystem::ArchiveFileSystem() : m_device(allocate_device_number()) {}

ArchiveFileSystem::Node* ArchiveFileSystem::Node::find_child(std::string_view name) const {
  if (!children) {
    return nullptr;
  }
  const auto iterator = children->find(name);
  return iterator != children->end() ? &iterator->second : nullptr;
}

const ArchiveFileSystem::Node* ArchiveFileSystem::walk_path(std::string_view path, bool& needs_resolution) const {
  const Node* node = &m_root;
  for (const std::string_view name : split_nonempty(path, "/")) {
    if (name != ".") {
      node = node->find_child(name);
    }
    needs_resolution = name == ".." || (node != nullptr && node->type == FileType::symlink);
    if (node == nullptr || needs_resolution) {
      return nullptr;
    }
  }
  return node;
}

const ArchiveFileSystem::Node* ArchiveFileSystem::find_node(const std::string& path) const {
  bool needs_resolution = false;
  const Node* node = walk_path(path, needs_resolution);
  const auto real_path = needs_resolution ? resolve_real_path(path) : std::nullopt;
  return real_path ? walk_path(*real_path, needs_resolution) : node;
}

const ArchiveFileSystem::Node& ArchiveFileSystem::find_node(const std::string& path, FileType type) const {
  const Node* node = find_node(path);
  if (node == nullptr) {
    throw Error("no such file");
  }
  if (node->type != type) {
    throw Error("{}", type == FileType::directory ? "not a directory" : "not a regular file");
  }
  return *node;
}

ArchiveFileSystem::Node& ArchiveFileSystem::insert_child(Node& directory, std::string_view name, FileType type) {
  if (!directory.children) {
    directory.children = std::make_unique<std::map<std::string, Node, std::less<>>>();
  }
  Node* node = directory.find_child(name);
  if (node != nullptr && node->type == FileType::directory && type == FileType::directory) {
    return *node;
  }
  if (++m_created_node_count > k_max_node_count) {
    throw Error("the archive has more files and directories than the limit of {}", k_max_node_count);
  }
  Node& child = (*directory.children)[std::string(name)];
  child = {.type = type, .inode = m_created_node_count};
  return child;
}

ArchiveFileSystem::Node& ArchiveFileSystem::create_directories(const std::string& path) {
  bool needs_resolution = false;
  walk_path(path, needs_resolution);
  const std::string real_path = needs_resolution ? resolve_real_path(path).value_or(path) : path;
  const auto components = split_nonempty(real_path, "/");
  if (components.size() > k_max_member_depth) {
    throw Error("directories in the archive nest deeper than the limit of {}", k_max_member_depth);
  }
  Node* directory = &m_root;
  for (const std::string_view name : components) {
    directory = &insert_child(*directory, name, FileType::directory);
  }
  return *directory;
}

void ArchiveFileSystem::add(ArchiveEntry& member) {
  std::vector<std::string_view> components = split_nonempty(member.path, "/");
  std::erase(components, ".");
  if (contains_value(components, "..") ||
      std::max(member.path.size(), member.link_target.size()) > k_max_member_path_length) {
    m_rejected_paths.push_back(member.path.substr(0, k_max_member_path_length));
    return;
  }
  if (components.empty()) {
    return;
  }
  Node file{member.type, 0, member.size, member.store, member.offset, member.mode};
  if (member.type == FileType::regular && !member.link_target.empty()) {
    const Node* target = find_node(member.link_target);
    if (target == nullptr || target->type != FileType::regular) {
      // A hard link to anything but a regular file becomes a symlink, which dangles if the target is missing.
      file = {.type = FileType::symlink, .link_target = join_path("/", member.link_target)};
    } else {
      file = {FileType::regular, target->inode, target->size, target->store, target->offset, target->mode};
    }
  } else {
    file.link_target = std::move(member.link_target);
  }
  Node& node = insert_child(create_directories(join_strings({components.begin(), components.end() - 1}, "/")),
                            components.back(), file.type);
  if (file.type != FileType::directory) {
    if (file.inode == 0) {
      file.inode = node.inode;
    }
    node = std::move(file);
  }
}

void ArchiveFileSystem::add(ArchiveListing listing) {
  m_stores.push_back(std::move(listing.store));
  for (ArchiveEntry& member : listing.members) {
    add(member);
  }
}

// A whiteout never deletes a member of its own layer, whatever their order.
void ArchiveFileSystem::add_layer(ArchiveListing listing) {
  const auto is_whiteout = [](const ArchiveEntry& member) {
    return get_file_name(member.path).starts_with(k_whiteout_prefix);
  };
  for (const ArchiveEntry& member : listing.members) {
    const Node* directory = is_whiteout(member) ? find_node(get_parent_directory(member.path)) : nullptr;
    if (directory == nullptr || !directory->children) {
      continue;
    }
    if (const std::string_view name = get_file_name(member.path); name == k_opaque_whiteout) {
      directory->children->clear();
    } else {
      directory->children->erase(std::string(name.substr(k_whiteout_prefix.size())));
    }
  }
  std::erase_if(listing.members, is_whiteout);
  add(std::move(listing));
}

std::optional<FileStatus> ArchiveFileSystem::get_status(const std::string& path) const {
  const Node* node = find_node(path);
  if (node == nullptr) {
    return std::nullopt;
  }
  return FileStatus{.type = node->type, .id = {m_device, node->inode}, .size = node->size, .mode = node->mode};
}

std::optional<std::string> ArchiveFileSystem::read_symlink(const std::string& path) const {
  const Node* directory = find_node(get_parent_directory(path));
  const Node* node = directory != nullptr ? directory->find_child(get_file_name(path)) : nullptr;
  return node != nullptr && node->type == FileType::symlink ? std::optional(node->link_target) : std::nullopt;
}

std::vector<DirectoryEntry> ArchiveFileSystem::list(const std::string& directory) const {
  std::vector<DirectoryEntry> entries;
  if (const auto& children = find_node(directory, FileType::directory).children) {
    for (const auto& [name, child] : *children) {
      entries.push_back({name, child.type});
    }
  }
  return entries;
}

std::string ArchiveFileSystem::read(const std::string& path, size_t max_size) const {
  const Node& node = find_node(path, FileType::regular);
  if (node.store == nullptr || node.size == 0) {
    return {};
  }
  return node.store->read_prefix(node.offset, node.size, std::min(max_size, node.size));
}

MappedFile ArchiveFileSystem::map(const std::string& path, AccessPattern /*access_pattern*/) const {
  const Node& node = find_node(path, FileType::regular);
  if (node.store == nullptr && node.size != 0) {
    throw Error("not a program, library or device code");
  }
  return node.size == 0 ? MappedFile() : node.store->map(node.offset, node.size);
}

} // namespace cuvet
