#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// Maps each key of a JSON object to its primitive value, or to the primitive elements of its value, as strings. Empty
/// if `text` is not a JSON object.
std::map<std::string, std::vector<std::string>> parse_flat_json(std::string_view text);

} // namespace cuvet
