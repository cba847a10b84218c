#pragma once

#include "cuda/module.hpp"
#include "facts/binary/demangle.hpp"
#include "util/bytes.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The facts about a module that require parsing a payload.
struct ModuleContent {
  /// Mangled names.
  std::vector<std::string> kernels;
  /// The module defines device functions that other modules may call.
  bool exports_functions = false;
  /// The module has no image that cuvet can parse, so it may contain anything.
  bool is_opaque = false;
  std::string parse_error;

  bool can_contain_kernels() const { return is_opaque || !kernels.empty(); }
};

/// Parses the smallest cubin, or else the smallest PTX image.
ModuleContent read_module_content(Bytes file, const Module& module);
/// The version of the toolkit that built `module`. Throws Error.
std::optional<Version> read_module_toolkit(Bytes file, const Module& module);

} // namespace cuvet
