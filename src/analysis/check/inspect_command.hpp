#pragma once

#include "cuvet/inspect.hpp"

namespace cuvet {

/// Implements cuvet::inspect. Throws Error on a bad request.
InspectReport run_inspect(const InspectRequest& request);

} // namespace cuvet
