#pragma once

#include "util/os/file_descriptor.hpp"

#include <string_view>

namespace cuvet {

/// A file in memory, for a library that reads only from a file descriptor. Its functions throw Error.
class AnonymousFile {
public:
  AnonymousFile();

  void append(std::string_view bytes);
  int get_fd() const { return m_descriptor.get(); }

private:
  FileDescriptor m_descriptor;
  size_t m_size = 0;
};

} // namespace cuvet
