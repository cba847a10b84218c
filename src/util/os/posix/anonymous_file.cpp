#include "util/os/anonymous_file.hpp"

#include "util/error.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace cuvet {

AnonymousFile::AnonymousFile() : m_descriptor(memfd_create("anonymous", MFD_CLOEXEC)) {
  if (m_descriptor.get() < 0) {
    throw Error("cannot create an in-memory file (memfd): {}", std::generic_category().message(errno));
  }
}

void AnonymousFile::append(std::string_view bytes) {
  m_size += bytes.size();
  // A write beyond the limit raises SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && m_size > limit.rlim_cur) {
    throw Error("an in-memory file exceeds the file size limit of {} bytes (ulimit -f)", limit.rlim_cur);
  }
  while (!bytes.empty()) {
    const ssize_t written_size = write(m_descriptor.get(), bytes.data(), bytes.size());
    if (written_size < 0) {
      throw Error("cannot write an in-memory file (memfd): {}", std::generic_category().message(errno));
    }
    bytes.remove_prefix(static_cast<size_t>(written_size));
  }
}

} // namespace cuvet
