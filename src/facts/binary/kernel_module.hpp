#pragma once

#include "util/bytes.hpp"

#include <string>
#include <string_view>

namespace cuvet {

/// The "key=value" lines in the .modinfo section of a kernel module, which may be compressed; empty if it cannot be
/// read.
std::string read_modinfo(Bytes file);

} // namespace cuvet
