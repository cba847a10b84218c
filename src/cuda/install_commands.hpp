#pragma once

#include "util/version.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The command in data/packages.csv that installs `component` on the first of `distributions` that has one, or empty.
std::string find_install_command(const std::vector<std::string>& distributions, std::string_view component,
                                 Version branch);

} // namespace cuvet
