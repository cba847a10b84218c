#pragma once

#include <string>
#include <vector>

namespace cuvet {

/// The paths of the libraries that this process has loaded.
std::vector<std::string> list_current_process_libraries();

} // namespace cuvet
