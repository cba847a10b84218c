#pragma once

#include "util/bytes.hpp"

namespace cuvet {

bool has_appimage_magic(std::string_view head);
/// The SquashFS image, a slice of `file`. Throws Error.
Bytes find_appimage_payload(Bytes file);

} // namespace cuvet
