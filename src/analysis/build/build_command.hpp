#pragma once

#include "cuvet/build.hpp"

namespace cuvet {

// See the corresponding public functions in include/cuvet/. An invalid `request` throws Error.
BuildReport run_build(const BuildRequest& request);

} // namespace cuvet
