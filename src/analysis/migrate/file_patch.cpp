// The edits already locate every difference, so no diff algorithm is needed.

#include "analysis/migrate/file_patch.hpp"

#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <ranges>
#include <span>

namespace cuvet::migration {
namespace {

constexpr size_t k_diff_context_lines = 3;

using LineViews = std::vector<std::string_view>;

LineViews split_lines_with_endings(std::string_view text) {
  LineViews lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string apply_edits_to_range(std::string_view content, size_t begin, size_t end, std::span<const TextEdit> edits) {
  std::string result;
  for (const TextEdit& edit : edits) {
    result.append(content.substr(begin, edit.begin - begin)).append(edit.text);
    begin = edit.end;
  }
  return result.append(content.substr(begin, end - begin));
}

// Replaces the 0-based original lines [begin_line, end_line) with `new_text`.
struct Hunk {
  size_t begin_line = 0;
  size_t end_line = 0;
  std::string new_text;
};

void trim_unchanged_lines(Hunk& hunk, const LineViews& old_lines) {
  const LineViews lines = split_lines_with_endings(hunk.new_text);
  std::span<const std::string_view> new_lines = lines;
  while (!new_lines.empty() && hunk.begin_line < hunk.end_line && new_lines.front() == old_lines[hunk.begin_line]) {
    new_lines = new_lines.subspan(1);
    ++hunk.begin_line;
  }
  while (!new_lines.empty() && hunk.begin_line < hunk.end_line && new_lines.back() == old_lines[hunk.end_line - 1]) {
    new_lines = new_lines.first(new_lines.size() - 1);
    --hunk.end_line;
  }
  hunk.new_text = new_lines.empty() ? "" : std::string(new_lines.front().begin(), new_lines.back().end());
}

std::vector<Hunk> compute_hunks(std::string_view content, const LineViews& lines, std::span<const TextEdit> edits) {
  const auto get_line_offset = [&](size_t line) {
    return line < lines.size() ? static_cast<size_t>(lines[line].data() - content.data()) : content.size();
  };
  size_t line = 0;
  const auto advance_to_line = [&](size_t offset) {
    while (line + 1 < lines.size() && get_line_offset(line + 1) <= offset) {
      ++line;
    }
    return line;
  };
  std::vector<Hunk> hunks;
  while (!edits.empty()) {
    Hunk hunk{advance_to_line(edits[0].begin)};
    size_t edit_count = 0;
    do {
      hunk.end_line = std::min(lines.size(), advance_to_line(edits[edit_count].end) + 1);
      ++edit_count;
    } while (edit_count < edits.size() && advance_to_line(edits[edit_count].begin) <= hunk.end_line);
    hunk.new_text = apply_edits_to_range(content, get_line_offset(hunk.begin_line), get_line_offset(hunk.end_line),
                                         edits.first(edit_count));
    trim_unchanged_lines(hunk, lines);
    if (hunk.begin_line != hunk.end_line || !hunk.new_text.empty()) {
      hunks.push_back(std::move(hunk));
    }
    edits = edits.subspan(edit_count);
  }
  return hunks;
}

void append_diff_lines(std::string& diff, char prefix, std::span<const std::string_view> lines) {
  for (const std::string_view line : lines) {
    diff.append(1, prefix).append(line).append(line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
  }
}

// As in git, a path with special characters becomes a C string literal, and a path with spaces is terminated by a tab.
std::string quote_diff_path(const std::string& path) {
  std::string escaped;
  for (const char c : path) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < ' ' || byte > '~' || c == '"' || c == '\\') {
      escaped += format("\\{:03o}", byte);
    } else {
      escaped += c;
    }
  }
  if (escaped != path) {
    return '"' + escaped + '"';
  }
  return contains(path, " ") ? path + '\t' : path;
}

} // namespace

void normalize_edits(std::vector<TextEdit>& edits) {
  std::ranges::stable_sort(edits, {}, [](const TextEdit& edit) {
    // At equal offsets, insertions come first, and then the longest replacement.
    return std::tuple(edit.begin, edit.end != edit.begin, SIZE_MAX - edit.end);
  });
  size_t previous_end = 0;
  std::erase_if(edits, [&](const TextEdit& edit) {
    if (edit.begin < previous_end) {
      return true;
    }
    previous_end = edit.end;
    return false;
  });
}

std::string FilePatch::apply() const {
  return apply_edits_to_range(original_content, 0, original_content.size(), edits);
}

int FilePatch::map_line_to_patched(int line) const {
  const auto count_newlines = [](std::string_view text) { return static_cast<int>(std::ranges::count(text, '\n')); };
  size_t offset = 0;
  for (int current_line = 1; current_line < line; ++current_line) {
    offset = original_content.find('\n', offset) + 1;
  }
  for (const TextEdit& edit : edits) {
    if (edit.end <= offset) {
      line += count_newlines(edit.text) - count_newlines({&original_content[edit.begin], edit.end - edit.begin});
    }
  }
  return line;
}

int FilePatch::map_line_to_original(int line) const {
  const auto old_lines = std::views::iota(1, static_cast<int>(split_lines_with_endings(original_content).size()));
  const auto match =
      std::ranges::lower_bound(old_lines, line, {}, [&](int old_line) { return map_line_to_patched(old_line); });
  return 1 + static_cast<int>(match - old_lines.begin());
}

std::string FilePatch::format_diff(const std::string& name) const {
  const LineViews old_lines = split_lines_with_endings(original_content);
  const std::span<const std::string_view> lines = old_lines;
  const std::vector<Hunk> hunks = compute_hunks(original_content, old_lines, edits);
  std::string diff =
      format("--- {}\n+++ {}\n", is_new ? "/dev/null" : quote_diff_path("a/" + name), quote_diff_path("b/" + name));
  size_t added_count = 0;
  size_t removed_count = 0;
  for (size_t hunk_index = 0; hunk_index < hunks.size();) {
    const size_t first_line =
        hunks[hunk_index].begin_line - std::min(k_diff_context_lines, hunks[hunk_index].begin_line);
    const size_t first_new_line = first_line + added_count - removed_count;
    std::string body;
    size_t current_line = first_line;
    do {
      const Hunk& hunk = hunks[hunk_index];
      const LineViews new_lines = split_lines_with_endings(hunk.new_text);
      append_diff_lines(body, ' ', lines.subspan(current_line, hunk.begin_line - current_line));
      append_diff_lines(body, '-', lines.subspan(hunk.begin_line, hunk.end_line - hunk.begin_line));
      append_diff_lines(body, '+', new_lines);
      added_count += new_lines.size();
      removed_count += hunk.end_line - hunk.begin_line;
      current_line = hunk.end_line;
      ++hunk_index;
    } while (hunk_index < hunks.size() && hunks[hunk_index].begin_line <= current_line + 2 * k_diff_context_lines);
    const size_t end_line = std::min(lines.size(), current_line + k_diff_context_lines);
    append_diff_lines(body, ' ', lines.subspan(current_line, end_line - current_line));
    const auto format_line_range = [](size_t begin, size_t end) {
      return format("{},{}", begin + (end > begin ? 1 : 0), end - begin);
    };
    diff += format("@@ -{} +{} @@\n{}", format_line_range(first_line, end_line),
                   format_line_range(first_new_line, end_line + added_count - removed_count), body);
  }
  return diff;
}

std::string_view detect_line_ending(std::string_view content, size_t offset) {
  const size_t next = content.find('\n', offset);
  const size_t end = next != std::string_view::npos ? next : content.rfind('\n');
  return end != std::string_view::npos && content.substr(0, end).ends_with('\r') ? "\r\n" : "\n";
}

} // namespace cuvet::migration
