#pragma once

namespace cuvet {

/// Closes a file descriptor at the end of its scope.
class FileDescriptor {
public:
  explicit FileDescriptor(int fd) : m_fd(fd) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { close(); }

  int get() const { return m_fd; }
  void close();

private:
  int m_fd;
};

} // namespace cuvet
