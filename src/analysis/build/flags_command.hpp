#pragma once

#include "cuvet/flags.hpp"

namespace cuvet {

// See the corresponding public functions in include/cuvet/. An invalid `request` throws Error.
FlagsReport run_flags(const FlagsRequest& request);

} // namespace cuvet
