#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace cuvet {

/// The SHA-1 digest of the concatenated `parts`, in lowercase hexadecimal. For Git object IDs, not for security.
std::string compute_sha1(std::initializer_list<std::string_view> parts);

} // namespace cuvet
