#include "output/shell_script.hpp"

#include "cuvet/toolkit.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// In both functions, a `value` of nullopt unsets the variable.

std::string format_fish_assignment(const std::string& name, const std::optional<std::string>& value) {
  if (!value) {
    return "set -e " + quote_fish_argument(name);
  }
  return format("set -gx {} {}", quote_fish_argument(name), quote_fish_argument(*value));
}

std::string format_posix_assignment(const std::string& name, const std::optional<std::string>& value) {
  if (!value) {
    return "unset " + quote_shell_argument(name);
  }
  return format("export {}={}", quote_shell_argument(name), quote_shell_argument(*value));
}

} // namespace

std::string quote_fish_argument(std::string_view text) {
  return format("'{}'", replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'"));
}

std::string shell_script(const ToolkitSwitch& change, const std::string& shell) {
  std::string script;
  for (const auto& [name, value] : change.changes) {
    script += shell == "fish" ? format_fish_assignment(name, value) : format_posix_assignment(name, value);
    // An unquoted `eval $(...)` joins the lines, so each needs a semicolon.
    script += ";\n";
  }
  return script;
}

} // namespace cuvet
