#pragma once

#include "cuvet/doctor.hpp"

namespace cuvet {

/// Implements cuvet::diff. Throws Error on a bad request.
DiffReport run_diff(const DiffRequest& request);

} // namespace cuvet
