#pragma once

#include "analysis/check/inputs/input_reader.hpp"

namespace cuvet {

/// Reads a Debian package that the archive reader has mounted.
const InputReader& get_debian_package_reader();

} // namespace cuvet
