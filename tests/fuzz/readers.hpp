#pragma once

#include <span>
#include <string_view>

namespace cuvet::fuzz {

/// Passes arbitrary bytes to one parser, and the result to the rules and renderers that use it.
struct FuzzTarget {
  std::string_view name;
  /// Throws if an invariant is violated. A parser that rejects `bytes` is not a failure.
  void (*run)(std::string_view bytes);
};

std::span<const FuzzTarget> get_fuzz_targets();

} // namespace cuvet::fuzz
