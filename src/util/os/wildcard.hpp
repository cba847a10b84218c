#pragma once

#include <string_view>

namespace cuvet {

/// Matches as a shell does, except that "*" also matches "/" and a leading ".".
bool matches_glob(std::string_view pattern, std::string_view text);
/// Matches as a shell does for one path component: no wildcard matches a leading ".".
bool matches_file_name_glob(std::string_view pattern, std::string_view name);

} // namespace cuvet
