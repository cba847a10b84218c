#pragma once

#include <cstdint>
#include <string_view>

namespace cuvet {

/// Whose status a number is. The runtime's and the driver's mostly agree from CUDA 10.1 on.
enum class Api : uint8_t { runtime, driver, runtime_before_10_1 };

// Neither needs a driver or a runtime. Both are empty for a number that cuvet does not know.

/// "cudaErrorNoKernelImageForDevice" for 209.
std::string_view error_name(int code, Api api = Api::runtime);
/// "there is no SASS or PTX that this GPU can run" for 209.
std::string_view error_description(int code, Api api = Api::runtime);

} // namespace cuvet
