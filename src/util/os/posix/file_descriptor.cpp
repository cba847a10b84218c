#include "util/os/file_descriptor.hpp"

#include <unistd.h>

namespace cuvet {

void FileDescriptor::close() {
  if (m_fd >= 0) {
    ::close(m_fd);
    m_fd = -1;
  }
}

} // namespace cuvet
