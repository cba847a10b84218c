#pragma once

#include <string>
#include <string_view>

namespace cuvet {

/// Demangles an Itanium C++ name, the scheme of ELF files and of device code on every operating system.
/// Returns `symbol` unchanged if it is another kind of name, or if demangling it would take too much time or memory.
std::string demangle_symbol(const std::string& symbol);

/// Replaces the template arguments or the parameters of a long demangled name with "...".
std::string truncate_function_name(std::string_view function);

} // namespace cuvet
