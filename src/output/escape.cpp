#include "output/escape.hpp"

#include "util/format.hpp"

#include <algorithm>

namespace cuvet {

std::string to_printable_text(std::string_view text) {
  const bool is_printable_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_printable_ascii ? std::string(text) : escape_control_characters(text);
}

std::string to_printable_code(std::string_view line) {
  std::string result;
  for (size_t tab = line.find('\t'); tab != std::string_view::npos; tab = line.find('\t')) {
    result += to_printable_text(line.substr(0, tab));
    result += '\t';
    line.remove_prefix(tab + 1);
  }
  result += to_printable_text(line);
  return result;
}

} // namespace cuvet
