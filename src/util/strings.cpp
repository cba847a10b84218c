#include "util/strings.hpp"

#include "util/format.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace cuvet {

std::vector<std::string_view> split_string(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  while (true) {
    const size_t end = separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators);
    fields.push_back(text.substr(0, end));
    if (end == std::string_view::npos) {
      return fields;
    }
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> split_nonempty(std::string_view text, std::string_view separators) {
  auto fields = split_string(text, separators);
  std::erase(fields, std::string_view());
  return fields;
}

std::string_view trim_whitespace(std::string_view text) {
  constexpr std::string_view k_whitespace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(k_whitespace)));
  return text.substr(0, text.find_last_not_of(k_whitespace) + 1);
}

std::string_view get_text_after(std::string_view text, std::string_view marker) {
  const size_t match_index = text.find(marker);
  return match_index == std::string_view::npos ? std::string_view() : text.substr(match_index + marker.size());
}

std::string to_lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') {
      c = static_cast<char>(c - 'A' + 'a');
    }
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t match_index = text.find(from); match_index != std::string_view::npos; match_index = text.find(from)) {
    result.append(text.substr(0, match_index)).append(to);
    text.remove_prefix(match_index + from.size());
  }
  return result.append(text);
}

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  const char* text_end = text.data() + text.size();
  uint64_t value = 0;
  const auto [parsed_end, error] = std::from_chars(text.data(), text_end, value, base);
  return error == std::errc() && parsed_end == text_end ? std::optional(value) : std::nullopt;
}

std::string_view find_field_value(std::string_view lines, std::string_view key) {
  for (const std::string_view line : split_string(lines, "\n")) {
    const size_t separator = line.find_first_of(":=");
    if (separator != std::string_view::npos && trim_whitespace(line.substr(0, separator)) == key) {
      const std::string_view value = trim_whitespace(line.substr(separator + 1));
      const bool is_quoted = value.size() >= 2 && value.front() == value.back() && contains("\"'", value.substr(0, 1));
      return is_quoted ? value.substr(1, value.size() - 2) : value;
    }
  }
  return {};
}

std::string join_strings(const std::vector<std::string>& items, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) {
    result.append(i == 0 ? "" : separator).append(items[i]);
  }
  return result;
}

std::string format_list(const std::vector<std::string>& items, size_t max_item_count) {
  if (items.size() < 2) {
    return join_strings(items, "");
  }
  const size_t leading_count = std::min(max_item_count, items.size() - 1);
  const std::string last_item =
      leading_count + 1 == items.size() ? items.back() : format("{} more", items.size() - leading_count);
  return format("{} and {}", join_strings({items.begin(), items.begin() + static_cast<ptrdiff_t>(leading_count)}, ", "),
                last_item);
}

std::string format_count(size_t count, std::string_view noun) {
  return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string quote_shell_argument(std::string_view text) {
  const auto is_shell_safe = [](char c) { return is_letter(c) || is_digit(c) || contains("+,-./:@_", {&c, 1}); };
  if (!text.empty() && std::ranges::all_of(text, is_shell_safe)) {
    return std::string(text);
  }
  return format("'{}'", replace_all(text, "'", R"('\'')"));
}

size_t compute_edit_distance(std::string_view first, std::string_view second) {
  std::vector<size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : first) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= second.size(); ++j) {
      const size_t substitution_cost = diagonal + (c == second[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substitution_cost, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

} // namespace cuvet
