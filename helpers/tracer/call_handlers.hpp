#pragma once

#include "hook.hpp"

namespace cuvet::tracer {

/// The handler for an export of libcuda or libcudart. Null for a function that is not hooked, as it returns no status.
CallHandler select_driver_handler(std::string_view name, Word function);
CallHandler select_runtime_handler(std::string_view name, Word function);

} // namespace cuvet::tracer
