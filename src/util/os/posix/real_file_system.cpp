#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/os/file_descriptor.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

namespace cuvet {
namespace {

[[noreturn]] void throw_errno() { throw Error("{}", std::generic_category().message(errno)); }

FileType to_file_type(mode_t mode) {
  switch (mode & S_IFMT) {
  case S_IFREG: return FileType::regular;
  case S_IFDIR: return FileType::directory;
  case S_IFLNK: return FileType::symlink;
  default: return FileType::special;
  }
}

class OpenFile {
public:
  explicit OpenFile(const std::string& path)
      : m_descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
    if (m_descriptor.get() < 0 || fstat(m_descriptor.get(), &m_status) != 0) {
      throw_errno();
    }
    if (to_file_type(m_status.st_mode) != FileType::regular) {
      throw Error("not a regular file");
    }
  }

  int get_fd() const { return m_descriptor.get(); }
  size_t size() const { return static_cast<size_t>(m_status.st_size); }

private:
  FileDescriptor m_descriptor;
  struct stat m_status{};
};

class RealFileSystem final : public FileSystem {
public:
  std::optional<FileStatus> get_status(const std::string& path) const override {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) {
      return std::nullopt;
    }
    FileStatus status{.type = to_file_type(info.st_mode),
                      .id = {info.st_dev, info.st_ino},
                      .size = static_cast<uint64_t>(info.st_size),
                      .modification_time = info.st_mtime,
                      .mode = static_cast<uint16_t>(info.st_mode & 07777)};
    if (S_ISCHR(info.st_mode)) {
      status.device_numbers = std::pair<int, int>(major(info.st_rdev), minor(info.st_rdev));
    }
    return status;
  }

  bool can_access(const std::string& path, AccessMode mode) const override {
    return access(path.c_str(), mode == AccessMode::read ? R_OK : R_OK | W_OK) == 0;
  }

  std::optional<std::string> read_symlink(const std::string& path) const override {
    std::array<char, PATH_MAX> buffer{};
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    return length < 0 ? std::nullopt : std::optional(std::string(buffer.data(), static_cast<size_t>(length)));
  }

  std::string get_current_directory() const override {
    std::array<char, PATH_MAX> buffer{};
    return getcwd(buffer.data(), buffer.size()) != nullptr ? buffer.data() : "/";
  }

  std::vector<DirectoryEntry> list(const std::string& directory) const override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
    if (!stream) {
      throw_errno();
    }
    std::vector<DirectoryEntry> entries;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream.get());
      if (entry == nullptr && errno != 0) {
        throw_errno();
      }
      if (entry == nullptr) {
        break;
      }
      const std::string name = entry->d_name;
      struct stat info{};
      info.st_mode = DTTOIF(mode_t{entry->d_type});
      // Network file systems often report DT_UNKNOWN. If lstat fails too, opening the entry reports the error.
      if (entry->d_type == DT_UNKNOWN && lstat(join_path(directory, name).c_str(), &info) != 0) {
        info.st_mode = S_IFREG;
      }
      if (name != "." && name != "..") {
        entries.push_back({name, to_file_type(info.st_mode)});
      }
    }
    std::ranges::sort(entries, {}, &DirectoryEntry::name);
    return entries;
  }

  std::string read(const std::string& path, size_t max_size) const override {
    constexpr size_t k_min_read_size = 4096;
    const OpenFile file(path);
    std::string content;
    while (content.size() < max_size) {
      const size_t filled_size = content.size();
      content.resize(std::min(max_size, std::max(file.size(), filled_size + k_min_read_size)));
      const ssize_t read_size = ::read(file.get_fd(), &content[filled_size], content.size() - filled_size);
      if (read_size < 0) {
        throw_errno();
      }
      content.resize(filled_size + static_cast<size_t>(read_size));
      if (read_size == 0 || content.size() == file.size()) {
        break;
      }
    }
    return content;
  }

  MappedFile map(const std::string& path, AccessPattern access_pattern) const override {
    const auto file = std::make_shared<const OpenFile>(path);
    const size_t size = file->size();
    if (size == 0) {
      return {};
    }
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file->get_fd(), 0);
    if (start == MAP_FAILED) {
      throw_errno();
    }
    MappedFile mapped{Bytes({static_cast<const char*>(start), size}),
                      std::shared_ptr<void>(start, [size](void* address) { munmap(address, size); })};
    if (access_pattern == AccessPattern::random) {
      mapped.read_at = [file](uint64_t offset, std::span<char> buffer) {
        const ssize_t read_size = pread(file->get_fd(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
        if (read_size < 0) {
          throw_errno();
        }
        return static_cast<size_t>(read_size);
      };
    }
    return mapped;
  }
};

} // namespace

std::unique_ptr<FileSystem> make_real_file_system() { return std::make_unique<RealFileSystem>(); }

} // namespace cuvet
