#include "util/os/scratch_file.hpp"

#include "util/error.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace cuvet {
namespace {

std::string get_temporary_directory() {
  const char* directory = std::getenv("TMPDIR");
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

[[noreturn]] void throw_scratch_error(int error_number) {
  throw Error("cannot use a temporary file in {}: {}; set TMPDIR to a writable directory with free space",
              get_temporary_directory(), std::generic_category().message(error_number));
}

} // namespace

int ScratchFile::get_fd() const {
  const auto create_file = [] {
    std::string path = get_temporary_directory() + "/cuvet-XXXXXX";
    auto file = std::make_unique<FileDescriptor>(mkostemp(path.data(), O_CLOEXEC));
    if (file->get() < 0 || unlink(path.c_str()) != 0) {
      throw_scratch_error(errno);
    }
    return file;
  };
  return m_file.get(create_file)->get();
}

uint64_t ScratchFile::reserve(uint64_t size) {
  const uint64_t offset = m_end_offset.fetch_add(size);
  // Writing past RLIMIT_FSIZE would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
    throw_scratch_error(EFBIG);
  }
  return offset;
}

void ScratchFile::write(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t byte_count = pwrite(get_fd(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (byte_count < 0) {
      throw_scratch_error(errno);
    }
    bytes.remove_prefix(static_cast<size_t>(byte_count));
    offset += static_cast<uint64_t>(byte_count);
  }
}

std::shared_ptr<char> ScratchFile::map_range(uint64_t offset, uint64_t size, int protection) const {
  const uint64_t page_offset = offset % static_cast<uint64_t>(getpagesize());
  void* start =
      mmap(nullptr, page_offset + size, protection, MAP_SHARED, get_fd(), static_cast<off_t>(offset - page_offset));
  if (start == MAP_FAILED) {
    throw_scratch_error(errno);
  }
  if (protection != PROT_READ) {
    // Prefaulting costs a tenth as much as a page fault per page. Kernels before 5.14 reject it, which is harmless.
    madvise(start, page_offset + size, MADV_POPULATE_WRITE);
  }
  return {static_cast<char*>(start) + page_offset,
          [start, length = page_offset + size](char*) { munmap(start, length); }};
}

void ScratchFile::fill(uint64_t offset, uint64_t size, const std::function<void(std::span<char>)>& write_content) {
  // Allocate first: writing through a mapping to a full disk would raise SIGBUS.
  if (const int error_number = posix_fallocate(get_fd(), static_cast<off_t>(offset), static_cast<off_t>(size))) {
    throw_scratch_error(error_number);
  }
  write_content({map_range(offset, size, PROT_READ | PROT_WRITE).get(), size});
}

MappedFile ScratchFile::map(uint64_t offset, uint64_t size) const {
  const std::shared_ptr<char> start = map_range(offset, size, PROT_READ);
  return {Bytes({start.get(), size}), start};
}

std::string ScratchFile::read_prefix(uint64_t offset, uint64_t /*size*/, size_t byte_count) const {
  std::string bytes(byte_count, '\0');
  if (pread(get_fd(), bytes.data(), byte_count, static_cast<off_t>(offset)) < 0) {
    throw_scratch_error(errno);
  }
  return bytes;
}

} // namespace cuvet
