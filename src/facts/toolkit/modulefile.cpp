#include "facts/toolkit/toolkit_switch.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

enum class ModulefileLanguage : uint8_t { tcl, lua };

std::string quote_modulefile_string(ModulefileLanguage language, std::string_view text) {
  const bool is_lua = language == ModulefileLanguage::lua;
  const std::string_view special_characters = is_lua ? "\\\"" : "\\\"$[]{}";
  std::string quoted = "\"";
  for (const char character : text) {
    const auto code = static_cast<uint8_t>(character);
    if (code < ' ' || code == 0x7f) {
      // Numeric escapes are decimal in Lua, and octal in Tcl.
      quoted += is_lua ? format("\\{:03}", code) : format("\\{:03o}", code);
      continue;
    }
    if (contains(special_characters, {&character, 1})) {
      quoted += '\\';
    }
    quoted += character;
  }
  return quoted + "\"";
}

std::string generate_modulefile_text(ModulefileLanguage language, const ToolkitInstallation& toolkit,
                                     bool with_library_path) {
  const bool is_lua = language == ModulefileLanguage::lua;
  std::string text = format("{} {}\n", is_lua ? "--" : "#%Module1.0\n#", k_modulefile_mark);
  const auto add_statement = [&](const char* tcl_command, const char* lua_function,
                                 std::vector<std::string> arguments) {
    for (std::string& argument : arguments) {
      argument = quote_modulefile_string(language, argument);
    }
    text += is_lua ? format("{}({})\n", lua_function, join_strings(arguments, ", "))
                   : format("{} {}\n", tcl_command, join_strings(arguments, " "));
  };
  add_statement("module-whatis", "whatis",
                {format("CUDA toolkit {} ({})", toolkit.full_version.str(), to_string(toolkit.layout))});
  // Lmod loads only one version of a module without being told to.
  if (!is_lua) {
    text += "conflict cuda\n";
  }
  for (const auto& [variable, value] : make_toolkit_variables(toolkit)) {
    add_statement("setenv", "pushenv", {variable, value});
  }
  add_statement("prepend-path", "prepend_path", {"PATH", toolkit.path + "/bin"});
  if (with_library_path && !toolkit.details.library_directory.empty() && toolkit.layout != ToolkitLayout::debian) {
    add_statement("prepend-path", "prepend_path", {"LD_LIBRARY_PATH", toolkit.details.library_directory});
  }
  return text;
}

} // namespace

std::vector<Modulefile> generate_modulefiles(const ToolkitInstallation& toolkit, const std::string& name,
                                             bool with_library_path) {
  return {{format("cuda/{}", name), generate_modulefile_text(ModulefileLanguage::tcl, toolkit, with_library_path)},
          {format("cuda/{}.lua", name), generate_modulefile_text(ModulefileLanguage::lua, toolkit, with_library_path)}};
}

} // namespace cuvet
