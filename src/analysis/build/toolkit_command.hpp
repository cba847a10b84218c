#pragma once

#include "cuvet/toolkit.hpp"

namespace cuvet {

// See the corresponding public functions in include/cuvet/. An invalid `request` throws Error.
ToolkitReport run_toolkit_list(const ToolkitRequest& request);
ToolkitSwitch run_toolkit_switch(const ToolkitRequest& request, const std::optional<std::string>& name);
std::vector<Modulefile> run_modulefiles(const ToolkitRequest& request);

} // namespace cuvet
