#include "util/os/memory_file.hpp"

#include "util/error.hpp"
#include "util/format.hpp"
#include "util/fs/file_system.hpp"
#include "util/strings.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace cuvet {
namespace {

constexpr const char* k_memfd_name = "cuvet";

int create_memfd() {
  // Since Linux 6.3, a system may require MFD_EXEC for an executable memfd. Older kernels reject the flag.
  constexpr unsigned k_mfd_exec = 0x10;
  const int descriptor = memfd_create(k_memfd_name, MFD_CLOEXEC | MFD_ALLOW_SEALING | k_mfd_exec);
  return descriptor >= 0 ? descriptor : memfd_create(k_memfd_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

bool write_and_seal(int descriptor, std::string_view content, size_t size) {
  return write(descriptor, content.data(), content.size()) == static_cast<ssize_t>(content.size()) &&
         ftruncate(descriptor, static_cast<off_t>(size)) == 0 &&
         fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
}

} // namespace

MemoryFile::MemoryFile(std::string_view content, size_t min_size) : m_descriptor(create_memfd()) {
  if (m_descriptor >= 0 && write_and_seal(m_descriptor, content, std::max(min_size, content.size()))) {
    return;
  }
  const int error_number = errno;
  if (m_descriptor >= 0) {
    close(m_descriptor);
  }
  throw Error("cannot create an in-memory file (memfd): {}", std::generic_category().message(error_number));
}

MemoryFile::~MemoryFile() { close(m_descriptor); }

std::string MemoryFile::get_path() const {
  // In a container that mounts its host's /proc, getpid() differs from the PID under /proc.
  std::array<char, 16> pid{};
  if (readlink("/proc/self", pid.data(), pid.size() - 1) < 0) {
    throw Error("cannot read /proc/self; /proc must be mounted");
  }
  return format("/proc/{}/fd/{}", pid.data(), m_descriptor);
}

bool has_memory_file_mapping(uint64_t pid) {
  constexpr size_t k_max_maps_size = size_t{4} << 20;
  const std::string mappings = make_real_file_system()->read_or_empty(format("/proc/{}/maps", pid), k_max_maps_size);
  return contains(mappings, format("/memfd:{}", k_memfd_name));
}

} // namespace cuvet
