#include "util/os/atomic_write.hpp"

#include "util/error.hpp"
#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/os/file_descriptor.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <functional>
#include <random>
#include <system_error>
#include <tuple>

namespace cuvet {
namespace {

constexpr std::string_view k_temporary_file_prefix = ".cuvet-draft-";

void check_syscall(bool succeeded) {
  if (!succeeded) {
    throw Error("{}", std::generic_category().message(errno));
  }
}

void write_all(const FileDescriptor& file, std::string_view content) {
  check_syscall(file.get() >= 0);
  while (!content.empty()) {
    const ssize_t written_size = write(file.get(), content.data(), content.size());
    check_syscall(written_size >= 0);
    content.remove_prefix(static_cast<size_t>(written_size));
  }
}

void write_file_directly(const std::string& path, std::string_view content) {
  write_all(FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)), content);
}

// ACLs are extended attributes. Failures to set those or the owner are ignored, as they may require root.
void copy_attributes(const std::string& source_path, const struct stat& status, int file) {
  constexpr size_t k_max_xattr_size = 65536;
  if (fchown(file, status.st_uid, status.st_gid) != 0) {
    std::ignore = fchown(file, static_cast<uid_t>(-1), status.st_gid);
  }
  check_syscall(fchmod(file, status.st_mode & 07777) == 0);
  if (listxattr(source_path.c_str(), nullptr, 0) <= 0) {
    return;
  }
  std::string names(k_max_xattr_size, '\0');
  std::string value(k_max_xattr_size, '\0');
  names.resize(static_cast<size_t>(std::max<ssize_t>(0, listxattr(source_path.c_str(), names.data(), names.size()))));
  for (const std::string_view name : split_nonempty(names, {"\0", 1})) {
    if (const ssize_t size = getxattr(source_path.c_str(), name.data(), value.data(), value.size()); size >= 0) {
      fsetxattr(file, name.data(), value.data(), static_cast<size_t>(size), 0);
    }
  }
}

class TemporaryFile {
public:
  TemporaryFile() = default;
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(m_path.c_str()); }

  void write(const std::string& destination_path, std::string_view content, const std::string& reference_path) {
    struct stat status{};
    const bool has_reference = stat(reference_path.c_str(), &status) == 0;
    const std::string path = join_path(get_parent_directory(destination_path),
                                       format("{}{}-{:x}", k_temporary_file_prefix, getpid(), std::random_device()()));
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_reference ? 0600 : 0666));
    check_syscall(file.get() >= 0);
    m_path = path;
    write_all(file, content);
    if (has_reference) {
      copy_attributes(reference_path, status, file.get());
    }
    check_syscall(fsync(file.get()) == 0);
  }

  const char* get_path() const { return m_path.c_str(); }

private:
  std::string m_path;
};

void check_unchanged(const FileReplacement& replacement) {
  const auto files = make_real_file_system();
  const bool is_unchanged =
      replacement.expected_content
          ? files->read(replacement.path, replacement.expected_content->size() + 1) == *replacement.expected_content
          : !files->exists(replacement.path);
  if (!is_unchanged || files->read_symlink(replacement.path)) {
    throw Error("another process modified it");
  }
}

// Renames in a child process with its own session, which finishes even if this process is killed. Returns 0 or an
// errno.
int rename_all(const std::vector<TemporaryFile>& temporary_files, const std::vector<FileReplacement>& replacements) {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    for (size_t index = 0; index < temporary_files.size(); ++index) {
      if (rename(temporary_files[index].get_path(), replacements[index].path.c_str()) != 0) {
        _exit(errno);
      }
    }
    _exit(0);
  }
  int error = EINTR;
  if (child < 0) {
    error = errno;
  } else if (int status = 0; waitpid(child, &status, 0) > 0 && WIFEXITED(status)) {
    error = WEXITSTATUS(status);
  }
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  return error;
}

} // namespace

void replace_file(const std::string& path, std::string_view content) {
  if (struct stat status{}; lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    write_file_directly(path, content);
    return;
  }
  TemporaryFile temporary_file;
  temporary_file.write(path, content, path);
  check_syscall(rename(temporary_file.get_path(), path.c_str()) == 0);
}

void replace_files(const std::vector<FileReplacement>& replacements) {
  const auto run_for_each_file = [&](const std::function<void(size_t)>& step) {
    run_in_parallel(replacements.size(), [&](size_t index) {
      try {
        step(index);
      } catch (const Error& error) {
        throw Error("cannot write {}: {}; no file was changed", replacements[index].path, error.what());
      }
    });
  };
  std::vector<TemporaryFile> temporary_files(replacements.size());
  run_for_each_file([&](size_t index) {
    const FileReplacement& replacement = replacements[index];
    temporary_files[index].write(replacement.path, replacement.content,
                                 replacement.reference_path.empty() ? replacement.path : replacement.reference_path);
  });
  run_for_each_file([&](size_t index) { check_unchanged(replacements[index]); });

  const int error = rename_all(temporary_files, replacements);
  const auto still_exists = [](const TemporaryFile& temporary_file) {
    return access(temporary_file.get_path(), F_OK) == 0;
  };
  const auto renamed_count =
      static_cast<size_t>(std::ranges::find_if(temporary_files, still_exists) - temporary_files.begin());
  if (renamed_count == temporary_files.size()) {
    return;
  }
  // A rename failed: roll back the earlier ones in reverse order.
  for (size_t index = renamed_count; index-- > 0;) {
    const FileReplacement& replacement = replacements[index];
    if (replacement.expected_content) {
      replace_file(replacement.path, *replacement.expected_content);
    } else {
      check_syscall(unlink(replacement.path.c_str()) == 0);
    }
  }
  throw Error("cannot write {}: {}; no file was changed", replacements[renamed_count].path,
              std::generic_category().message(error));
}

bool is_temporary_file(std::string_view path) { return get_file_name(path).starts_with(k_temporary_file_prefix); }

void remove_stale_temporary_file(const std::string& path) {
  const auto writer_pid =
      parse_number(split_string(get_text_after(get_file_name(path), k_temporary_file_prefix), "-")[0]);
  if (writer_pid && kill(static_cast<pid_t>(*writer_pid), 0) != 0 && errno == ESRCH) {
    unlink(path.c_str());
  }
}

TemporaryDirectory::TemporaryDirectory() : m_path(std::filesystem::temp_directory_path() / "cuvet-XXXXXX") {
  check_syscall(mkdtemp(m_path.data()) != nullptr);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(m_path, ignored);
}

void TemporaryDirectory::add_file(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories(get_parent_directory(m_path + name));
  write_file_directly(m_path + name, content);
}

} // namespace cuvet
