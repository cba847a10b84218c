#pragma once

#include "util/os/wildcard.hpp"

#include <string>
#include <string_view>

namespace cuvet {

/// A pattern that matches only `text`.
std::string escape_glob(std::string_view text);
/// Whether the trailing components of `path` match one of the space-separated `patterns`.
bool matches_path_suffix(std::string_view patterns, std::string_view path);

} // namespace cuvet
