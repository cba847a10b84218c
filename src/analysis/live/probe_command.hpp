#pragma once

#include "cuvet/probe.hpp"

#include <chrono>

namespace cuvet {

// These implement probe() and check_live() of cuvet/probe.hpp. They throw Error on an invalid request.
ProbeReport run_probes(const ProbeRequest& request);
Report run_live_check(const CheckRequest& request, std::chrono::milliseconds timeout);

} // namespace cuvet
