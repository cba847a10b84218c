#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/memoize.hpp"

namespace cuvet {
namespace {

class RootedFileSystem final : public FileSystem {
public:
  RootedFileSystem(std::shared_ptr<const FileSystem> outer, std::string root)
      : m_outer(std::move(outer)), m_root(std::move(root)) {}

  std::optional<FileStatus> get_status(const std::string& path) const override {
    const auto real_path = resolve_real_path(path);
    return real_path ? m_outer->get_status(m_root + *real_path) : std::nullopt;
  }

  bool can_access(const std::string& path, AccessMode mode) const override {
    return exists(path) && m_outer->can_access(to_outer_path(path), mode);
  }

  std::optional<std::string> read_symlink(const std::string& path) const override {
    // resolve_real_path visits the components in order, so `parent` is usually cached and the recursion is shallow.
    const std::string parent = get_parent_directory(path);
    const auto& directory =
        m_resolved_directories.get(parent, [&] { return parent == "/" ? parent : resolve_real_path(parent); });
    return directory ? m_outer->read_symlink(m_root + join_path(*directory, get_file_name(path))) : std::nullopt;
  }

  std::string get_current_directory() const override { return "/"; }
  std::vector<DirectoryEntry> list(const std::string& directory) const override {
    return m_outer->list(to_outer_path(directory));
  }
  MappedFile map(const std::string& path, AccessPattern access_pattern) const override {
    return m_outer->map(to_outer_path(path), access_pattern);
  }
  std::string read(const std::string& path, size_t max_size) const override {
    return m_outer->read(to_outer_path(path), max_size);
  }

private:
  std::string to_outer_path(const std::string& path) const {
    if (const auto real_path = resolve_real_path(path)) {
      return m_root + *real_path;
    }
    throw Error("Too many levels of symbolic links");
  }

  std::shared_ptr<const FileSystem> m_outer;
  std::string m_root;
  mutable MemoizedMap<std::string, std::optional<std::string>> m_resolved_directories;
};

} // namespace

std::unique_ptr<FileSystem> make_rooted_file_system(std::shared_ptr<const FileSystem> outer, const std::string& root) {
  if (!outer->is_directory(root)) {
    throw Error("--root {}: no such directory", root);
  }
  return std::make_unique<RootedFileSystem>(std::move(outer), root);
}

} // namespace cuvet
