#pragma once

#include "cuvet/check.hpp"

namespace cuvet {

/// Implements cuvet::check. Throws Error on a bad request.
Report run_check(const CheckRequest& request);

} // namespace cuvet
