#pragma once

#include "util/bytes.hpp"

#include <string_view>
#include <vector>

namespace cuvet {

constexpr std::string_view k_ar_magic = "!<arch>\n";

struct ArMember {
  std::string_view name;
  Bytes bytes;
};

/// Returns the members as slices of `archive`, without its symbol index and name table. Throws Error.
std::vector<ArMember> read_ar_archive(Bytes archive);

} // namespace cuvet
