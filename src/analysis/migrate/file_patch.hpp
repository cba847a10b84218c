#pragma once

#include "diagnostics/rule_id.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::migration {

/// Replaces the bytes [begin, end) with `text`.
struct TextEdit {
  size_t begin = 0;
  size_t end = 0;
  std::string text;
  /// The rule under which the report counts this edit; empty for an auxiliary edit that completes another.
  std::optional<RuleId> rule;
};

/// Sorts `edits` by offset (stably), and removes each edit that overlaps an earlier one.
void normalize_edits(std::vector<TextEdit>& edits);

struct FilePatch {
  /// Absolute.
  std::string path;
  bool is_new = false;
  std::string original_content;
  /// Sorted and disjoint: see normalize_edits.
  std::vector<TextEdit> edits;

  std::string apply() const;
  /// A unified diff that both `patch -p1` and `git apply` accept, with `name` as the file's path.
  std::string format_diff(const std::string& name) const;
  /// Convert 1-based line numbers between the original and the patched content.
  int map_line_to_patched(int line) const;
  int map_line_to_original(int line) const;
};

/// "\n" or "\r\n": the ending of the line at `offset`, or of the previous line if it has none.
std::string_view detect_line_ending(std::string_view content, size_t offset);

} // namespace cuvet::migration
