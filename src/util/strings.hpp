#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool contains(std::string_view text, std::string_view substring) {
  return text.find(substring) != std::string_view::npos;
}

/// Splits at each of the `separators`, keeping empty fields.
std::vector<std::string_view> split_string(std::string_view text, std::string_view separators);
/// Splits at each of the `separators`, dropping empty fields.
std::vector<std::string_view> split_nonempty(std::string_view text, std::string_view separators = " \t\r\n");
std::string_view trim_whitespace(std::string_view text);
/// The text after the first occurrence of `marker`; empty if there is none.
std::string_view get_text_after(std::string_view text, std::string_view marker);
std::string to_lowercase(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// nullopt unless all of `text` is digits in `base`.
std::optional<uint64_t> parse_number(std::string_view text, int base = 10);
/// The unquoted value of the first line of the form "KEY: value" or "KEY=value"; empty if there is none.
std::string_view find_field_value(std::string_view lines, std::string_view key);

std::string join_strings(const std::vector<std::string>& items, std::string_view separator);
/// "a, b and c", or "a, b and 7 more" if `max_item_count` is exceeded by more than one.
std::string format_list(const std::vector<std::string>& items, size_t max_item_count = 12);
/// "1 kernel", "2 kernels".
std::string format_count(size_t count, std::string_view noun);
/// `text` as one argument for a POSIX shell, quoted only if necessary.
std::string quote_shell_argument(std::string_view text);
size_t compute_edit_distance(std::string_view first, std::string_view second);

} // namespace cuvet
