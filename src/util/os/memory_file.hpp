#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cuvet {

/// An anonymous in-memory file that can be executed, so no directory has to be both writable and executable.
class MemoryFile {
public:
  /// Pads `content` with zeros to `min_size` bytes. The size is then fixed. Throws Error on failure.
  explicit MemoryFile(std::string_view content, size_t min_size = 0);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  /// Other processes can open this path too, even after they close their inherited descriptors.
  std::string get_path() const;

private:
  int m_descriptor;
};

/// True if process `pid` is running and has any MemoryFile mapped.
bool has_memory_file_mapping(uint64_t pid);

} // namespace cuvet
