#pragma once

#include <cstdint>
#include <string_view>

namespace cuvet {

enum class FileClass : uint8_t {
  /// Its content shows that it is not code that a loader or a driver takes: text, data, or a linker script.
  irrelevant,
  /// read_binary should parse it.
  binary,
  /// It is not what its name says it is: a Git LFS pointer, an empty program, or a download's error page.
  placeholder,
  /// A Git LFS or git-annex pointer whose name is that of a data file.
  data_placeholder,
  /// It can contain device code, but only a linker reads it.
  linker_input,
};

struct FileClassification {
  FileClass file_class = FileClass::irrelevant;
  /// Empty for `irrelevant` and `binary`.
  std::string_view reason;
};

/// `head` is the first k_format_detection_size bytes of the file. Archives and images are not recognized here.
FileClassification classify_file(std::string_view head, std::string_view name, bool is_executable);

/// Whether `name` is that of a shared library, a Python extension or device code.
bool has_loadable_code_name(std::string_view name);
/// Whether `name` is that of source code, bytecode or documentation.
bool has_source_file_name(std::string_view name);

} // namespace cuvet
