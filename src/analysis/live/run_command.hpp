#pragma once

#include "cuvet/run.hpp"

namespace cuvet {

/// Implements run() of cuvet/run.hpp. Throws Error on an invalid request.
RunReport run_traced_command(const RunRequest& request);

} // namespace cuvet
