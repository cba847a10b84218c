#pragma once

#include <tl/expected.hpp>

#include <exception>
#include <string>

namespace cuvet {

/// No exception crosses the public API.
template <typename Body>
auto catch_as_expected(Body body) -> tl::expected<decltype(body()), std::string> {
  try {
    return body();
  } catch (const std::exception& error) {
    return tl::make_unexpected(std::string(error.what()));
  }
}

} // namespace cuvet
