#define FMT_HEADER_ONLY
#include "util/format.hpp"

#include <fmt/format.h>

namespace cuvet {

std::string format_type_erased(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

std::string escape_control_characters(std::string_view text) {
  // fmt also quotes the text and escapes quotes and backslashes. Undo that, so that printed commands stay valid.
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) {
      ++i;
    }
    result += quoted[i];
  }
  return result;
}

} // namespace cuvet
