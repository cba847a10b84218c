#include "util/fs/overlay_file_system.hpp"

#include <algorithm>

namespace cuvet {
namespace {

class OverlayFileSystem final : public FileSystem {
public:
  OverlayFileSystem(std::shared_ptr<const FileSystem> lower, std::shared_ptr<const FileSystem> upper)
      : m_lower(std::move(lower)), m_upper(std::move(upper)) {}

  std::optional<FileStatus> get_status(const std::string& path) const override {
    return select_layer(path).get_status(path);
  }
  bool can_access(const std::string& path, AccessMode mode) const override {
    return select_layer(path).can_access(path, mode);
  }
  std::optional<std::string> read_symlink(const std::string& path) const override {
    return select_layer(path).read_symlink(path);
  }
  std::string get_current_directory() const override { return m_lower->get_current_directory(); }
  std::string read(const std::string& path, size_t max_size) const override {
    return select_layer(path).read(path, max_size);
  }
  MappedFile map(const std::string& path, AccessPattern access_pattern) const override {
    return select_layer(path).map(path, access_pattern);
  }

  std::vector<DirectoryEntry> list(const std::string& directory) const override {
    std::vector<DirectoryEntry> entries = select_layer(directory).list(directory);
    if (directory.starts_with('/')) {
      const std::vector<DirectoryEntry> upper_entries = m_upper->list_or_empty(directory);
      entries.insert(entries.begin(), upper_entries.begin(), upper_entries.end());
      std::ranges::stable_sort(entries, {}, &DirectoryEntry::name);
      const auto duplicates = std::ranges::unique(entries, {}, &DirectoryEntry::name);
      entries.erase(duplicates.begin(), duplicates.end());
    }
    return entries;
  }

private:
  const FileSystem& select_layer(const std::string& path) const {
    const std::optional<FileStatus> status = path.starts_with('/') ? m_upper->get_status(path) : std::nullopt;
    const bool is_upper = status && (status->type != FileType::directory || !m_lower->is_directory(path));
    return is_upper ? *m_upper : *m_lower;
  }

  std::shared_ptr<const FileSystem> m_lower;
  std::shared_ptr<const FileSystem> m_upper;
};

} // namespace

std::unique_ptr<FileSystem> make_overlay_file_system(std::shared_ptr<const FileSystem> lower,
                                                     std::shared_ptr<const FileSystem> upper) {
  return std::make_unique<OverlayFileSystem>(std::move(lower), std::move(upper));
}

} // namespace cuvet
