#pragma once

#include <cstddef>
#include <functional>

namespace cuvet {

/// Calls `body` for each index below `iteration_count` on all available CPUs, and rethrows the first exception. A call
/// that is nested in a parallel loop runs serially.
void run_in_parallel(size_t iteration_count, const std::function<void(size_t)>& body);

} // namespace cuvet
