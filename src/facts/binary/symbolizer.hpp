#pragma once

#include "facts/binary/dwarf_reader.hpp"
#include "util/fs/file_system.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace cuvet {

/// Maps code addresses to functions and source lines, using symbol tables and DWARF, which may be in a separate file.
class Symbolizer {
public:
  explicit Symbolizer(const FileSystem& files);
  ~Symbolizer();

  /// Returns at least one location: the inlined functions at `address` first, and the function that contains them last.
  std::vector<SourceLocation> symbolize(const std::string& path, uint64_t address);

private:
  struct DebugInfo;

  const FileSystem& m_file_system;
  /// Null for a file that cannot be read.
  std::map<std::string, std::unique_ptr<DebugInfo>> m_debug_info_by_path;
};

} // namespace cuvet
