#pragma once

// The binaries that helpers/CMakeLists.txt builds.

#include <string_view>

namespace cuvet {

std::string_view get_tracer_binary();
std::string_view get_driver_probe_binary();
/// `bitness` is 32 or 64. Empty for 32 if the compiler could not build 32-bit programs.
std::string_view get_runtime_probe_binary(int bitness);

} // namespace cuvet
