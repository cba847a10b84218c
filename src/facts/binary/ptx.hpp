#pragma once

#include "facts/binary/module_content.hpp"
#include "util/bytes.hpp"

#include <optional>
#include <string_view>

namespace cuvet {

/// Whether the first token after comments is PTX's .version directive.
bool has_ptx_header(std::string_view text);
/// Reads PTX that is not in a fatbin. `ptx` must be a slice of `file`. Returns nullopt if its header is invalid.
std::optional<Module> read_ptx(Bytes file, Bytes ptx);
/// Throws Error if `text` ends inside a definition.
ModuleContent read_ptx_content(std::string_view text);

} // namespace cuvet
