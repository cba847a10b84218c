#pragma once

#include "util/format.hpp"

#include <stdexcept>
#include <utility>

namespace cuvet {

/// Invalid input or usage. Caught per input file, and at the public API boundary.
class Error : public std::runtime_error {
public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(format(message, std::forward<Args>(args)...)) {}
};

} // namespace cuvet
