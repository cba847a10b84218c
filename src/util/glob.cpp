#include "util/glob.hpp"

#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

std::string_view get_trailing_components(std::string_view path, size_t component_count) {
  size_t slash_index = path.size();
  for (size_t i = 0; i < component_count; ++i) {
    slash_index = slash_index == 0 ? std::string_view::npos : path.rfind('/', slash_index - 1);
    if (slash_index == std::string_view::npos) {
      return path;
    }
  }
  return path.substr(slash_index + 1);
}

} // namespace

bool matches_path_suffix(std::string_view patterns, std::string_view path) {
  return std::ranges::any_of(split_nonempty(patterns), [&](std::string_view pattern) {
    const auto component_count = static_cast<size_t>(std::ranges::count(pattern, '/')) + 1;
    return matches_glob(pattern, get_trailing_components(path, component_count));
  });
}

std::string escape_glob(std::string_view text) {
  std::string pattern;
  for (const char character : text) {
    if (character == '\\') {
      pattern += R"([\\])";
    } else if (character == '*' || character == '?' || character == '[') {
      pattern += {'[', character, ']'};
    } else {
      pattern += character;
    }
  }
  return pattern;
}

} // namespace cuvet
