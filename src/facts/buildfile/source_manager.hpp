#pragma once

#include "facts/buildfile/tracked_string.hpp"
#include "util/fs/file_system.hpp"

#include <deque>
#include <optional>
#include <string>

namespace cuvet::project {

enum class SourceKind : uint8_t {
  file,
  /// Written by a tool, which repeats each setting for every source file.
  generated_file,
  /// An environment variable, or something else that is no file.
  in_memory,
};

struct SourceBuffer {
  /// A path, or what to call it.
  std::string name;
  SourceKind kind = SourceKind::file;
  /// In UTF-8, with no byte-order mark.
  MappedFile content;
  bool is_utf16 = false;
  size_t bom_size = 0;
  /// The position of its first character.
  uint32_t start_position = 0;

  std::string_view get_text() const { return content.bytes.to_string_view(); }
  /// With line ends made "\n".
  TrackedString to_tracked_string() const;
};

/// A range in a source.
struct SourceRange {
  /// Null for nowhere.
  const SourceBuffer* source = nullptr;
  /// From 1.
  int line = 0;
  /// In bytes of the file as saved, whatever its encoding.
  size_t begin_offset = 0;
  size_t end_offset = 0;

  bool is_in_file() const { return source != nullptr && source->kind != SourceKind::in_memory; }
  /// "Makefile:12" or "NVCC_PREPEND_FLAGS".
  std::string to_string() const;
};

/// All that one project's settings were read from.
class SourceManager {
public:
  /// Throws Error.
  const SourceBuffer& add_file(const FileSystem& files, const std::string& path, SourceKind kind);
  TrackedString add_in_memory(std::string name, std::string_view text);

  const SourceBuffer* find_source(SourceOffset origin) const;
  SourceRange locate(SourceOffset origin) const { return locate(origin, origin); }
  /// Where `text` is written, if that is in one piece, give or take blanks, quotes and continuations.
  std::optional<SourceRange> find_spelling_range(const TrackedString& text) const;
  /// The line around `origin`, trimmed and cut short.
  std::string extract_line_excerpt(SourceOffset origin) const;

private:
  const SourceBuffer& add(SourceBuffer source);
  SourceRange locate(SourceOffset first, SourceOffset last) const;

  std::deque<SourceBuffer> m_sources;
};

} // namespace cuvet::project
