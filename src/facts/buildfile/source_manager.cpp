#include "facts/buildfile/source_manager.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

#include <algorithm>

namespace cuvet::project {
namespace {

MappedFile make_in_memory_file(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {Bytes(*owner), owner};
}

// Converts `offset` in the UTF-8 text to a byte offset in the file on disk.
size_t compute_file_offset(const SourceBuffer& source, size_t offset) {
  if (!source.is_utf16) {
    return source.bom_size + offset;
  }
  size_t file_offset = source.bom_size;
  for (const char c : source.get_text().substr(0, offset)) {
    const auto byte = static_cast<uint8_t>(c);
    const bool is_continuation_byte = (byte & 0xc0) == 0x80;
    if (byte >= 0xf0) {
      file_offset += 4; // A surrogate pair.
    } else if (!is_continuation_byte) {
      file_offset += 2;
    }
  }
  return file_offset;
}

} // namespace

TrackedString SourceBuffer::to_tracked_string() const {
  return TrackedString::make_from_source(get_text(), start_position).replace_all("\r\n", "\n");
}

SourceOffset SourceBuffer::get_origin(size_t offset) const {
  return {(start_position + static_cast<uint32_t>(offset)) & k_max_source_position};
}

std::string SourceRange::to_string() const {
  if (source == nullptr) {
    return "";
  }
  return is_in_file() ? format("{}:{}", source->name, line) : source->name;
}

const SourceBuffer& SourceManager::add(SourceBuffer source) {

  const size_t start = m_sources.empty() ? 1 : m_sources.back().start_position + m_sources.back().get_text().size() + 1;
  if (start + source.get_text().size() > k_max_source_position) {
    throw Error("the build files are larger than the limit of 1 GB");
  }
  source.start_position = static_cast<uint32_t>(start);
  return m_sources.emplace_back(std::move(source));
}

const SourceBuffer& SourceManager::add_file(const FileSystem& files, const std::string& path, SourceKind kind) {
  constexpr size_t k_max_file_size = size_t{1} << 24;
  SourceBuffer source{path, kind, files.map(path, AccessPattern::sequential)};
  const std::string_view raw_text = source.get_text();
  if (kind == SourceKind::file && raw_text.size() > k_max_file_size) {
    throw Error("the file is larger than the limit of 16 MB");
  }
  if (has_utf16_bom(raw_text)) {
    source = {path, kind, make_in_memory_file(decode_utf16(raw_text)), /*is_utf16=*/true, /*bom_size=*/2};
  } else if (raw_text.starts_with(k_utf8_bom)) {
    source.bom_size = k_utf8_bom.size();
    source.content.bytes = source.content.bytes.slice_from(source.bom_size);
  }
  return add(std::move(source));
}

TrackedString SourceManager::add_in_memory(std::string name, std::string_view text) {
  return add({std::move(name), SourceKind::in_memory, make_in_memory_file(std::string(text))}).to_tracked_string();
}

const SourceBuffer* SourceManager::find_source(SourceOffset origin) const {
  const auto next = std::ranges::upper_bound(m_sources, uint32_t{origin.position}, {}, &SourceBuffer::start_position);
  return next == m_sources.begin() ? nullptr : &*std::prev(next);
}

SourceRange SourceManager::locate(SourceOffset first, SourceOffset last) const {
  const SourceBuffer* source = find_source(first);
  if (source == nullptr) {
    return {};
  }
  const size_t offset = first.position - source->start_position;
  return {source, static_cast<int>(std::ranges::count(source->get_text().substr(0, offset), '\n')) + 1,
          compute_file_offset(*source, offset),
          compute_file_offset(*source, last.position + 1 - source->start_position)};
}

std::optional<SourceRange> SourceManager::find_spelling_range(const TrackedString& text) const {
  const SourceBuffer* source = find_source(text.get_origin());
  SourceOffset last = text.get_origin();
  if (source == nullptr || last.is_implied != 0) {
    return std::nullopt;
  }
  for (size_t i = 1; i < text.size(); ++i) {
    const SourceOffset next = text.get_origin(i);
    if (text[i] == ' ' && next.is_implied != 0) {
      continue;
    }
    if (next.is_implied != 0 || next.position <= last.position || find_source(next) != source) {
      return std::nullopt;
    }
    const auto gap_text =
        source->get_text().substr(last.position + 1 - source->start_position, next.position - last.position - 1U);
    if (gap_text.find_first_not_of(" \t\r\n\\\"',;") != k_npos) {
      return std::nullopt;
    }
    last = next;
  }
  return locate(text.get_origin(), last);
}

std::string SourceManager::extract_line_excerpt(SourceOffset origin) const {
  constexpr size_t k_context_length = 60;
  const SourceBuffer* source = find_source(origin);
  if (source == nullptr) {
    return {};
  }
  const size_t offset = origin.position - source->start_position;
  const size_t line_start = source->get_text().substr(0, offset).rfind('\n') + 1;
  const size_t begin = std::max(line_start, offset - std::min(offset, k_context_length));
  const std::string_view excerpt = source->get_text().substr(begin, 2 * k_context_length);
  const bool is_truncated = excerpt.size() == 2 * k_context_length && !contains(excerpt, "\n");
  return format("{}{}{}", begin > line_start ? "..." : "", trim_whitespace(excerpt.substr(0, excerpt.find('\n'))),
                is_truncated ? "..." : "");
}

} // namespace cuvet::project
