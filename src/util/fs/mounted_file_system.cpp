#include "util/algorithms.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

class MountedFileSystem final : public FileSystem {
public:
  MountedFileSystem(std::shared_ptr<const FileSystem> outer, const std::string& path,
                    std::shared_ptr<const FileSystem> inner)
      : m_outer(std::move(outer)), m_inner(std::move(inner)),
        m_mount_paths{path, m_outer->resolve_real_path(path).value_or(path)} {
    append_unique(m_mount_paths, path.starts_with('/') ? path : join_path(m_outer->get_current_directory(), path));
  }

  std::optional<FileStatus> get_status(const std::string& path) const override {
    return dispatch(path, &FileSystem::get_status);
  }
  bool can_access(const std::string& path, AccessMode mode) const override {
    return dispatch(path, &FileSystem::can_access, mode);
  }
  std::string get_current_directory() const override { return m_outer->get_current_directory(); }
  std::vector<DirectoryEntry> list(const std::string& directory) const override {
    return dispatch(directory, &FileSystem::list);
  }
  std::string read(const std::string& path, size_t max_size) const override {
    return dispatch(path, &FileSystem::read, max_size);
  }
  MappedFile map(const std::string& path, AccessPattern access_pattern) const override {
    return dispatch(path, &FileSystem::map, access_pattern);
  }

  // Callers resolve the target from the outer "/", so return a relative target that stays inside the mount point.
  std::optional<std::string> read_symlink(const std::string& path) const override {
    const auto inner_path = to_inner_path(path);
    if (!inner_path) {
      return m_outer->read_symlink(path);
    }
    if (!m_inner->read_symlink(*inner_path)) {
      return std::nullopt;
    }
    const std::string directory = m_inner->resolve_real_path(get_parent_directory(*inner_path)).value_or("/");
    const std::string target =
        m_inner->resolve_real_path(*inner_path).value_or(join_path(directory, get_file_name(*inner_path)));
    const std::vector<std::string> parent_components(split_nonempty(directory, "/").size(), "../");
    return join_strings(parent_components, "") + "." + target;
  }

private:
  std::optional<std::string> to_inner_path(const std::string& path) const {
    const std::string* mount_path = find_first(m_mount_paths, [&](const std::string& candidate) {
      return path.starts_with(candidate) && (path.size() == candidate.size() || path[candidate.size()] == '/');
    });
    return mount_path != nullptr ? std::optional("/" + path.substr(mount_path->size())) : std::nullopt;
  }

  template <typename Result, typename... Arguments>
  Result dispatch(const std::string& path, Result (FileSystem::*method)(const std::string&, Arguments...) const,
                  Arguments... arguments) const {
    const auto inner_path = to_inner_path(path);
    return inner_path ? (*m_inner.*method)(*inner_path, arguments...) : (*m_outer.*method)(path, arguments...);
  }

  std::shared_ptr<const FileSystem> m_outer;
  std::shared_ptr<const FileSystem> m_inner;
  /// The mount point as given, and in the absolute and resolved forms that the loader uses.
  std::vector<std::string> m_mount_paths;
};

} // namespace

std::unique_ptr<FileSystem> make_mounted_file_system(std::shared_ptr<const FileSystem> outer, const std::string& path,
                                                     std::shared_ptr<const FileSystem> inner) {
  return std::make_unique<MountedFileSystem>(std::move(outer), path, std::move(inner));
}

} // namespace cuvet
