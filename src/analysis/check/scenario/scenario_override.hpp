#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <map>
#include <optional>
#include <string>

namespace cuvet {

/// Compiler options for a simulated rebuild of the file at `path`.
struct RebuildOptions {
  std::string path;
  std::optional<Version> toolkit_version;
  std::optional<Arch> arch;
  /// If true, `arch` is added to the existing architectures, as with -gencode; otherwise it replaces them, as with
  /// -arch.
  bool keeps_existing_archs = false;
  bool disables_zstd = false;

  auto operator<=>(const RebuildOptions&) const = default;
};

/// A fix, in a form that can be applied to the model.
struct ScenarioOverride {
  /// Environment variables to set; nullopt unsets the variable.
  std::map<std::string, std::optional<std::string>> variables;
  /// Replaces the host's driver with a complete, working installation of this version.
  std::optional<Version> driver_version;
  std::optional<RebuildOptions> rebuild;

  auto operator<=>(const ScenarioOverride&) const = default;
};

} // namespace cuvet
