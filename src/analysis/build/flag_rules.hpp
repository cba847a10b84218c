#pragma once

#include "analysis/build/build_scenario.hpp"
#include "cuvet/flags.hpp"

namespace cuvet::project {

enum class ToolkitSupport : uint8_t { supported, no_sass, driver_too_old };

/// Whether the toolkit `cuda` generates SASS for `target`, and the target's driver supports that toolkit's runtime.
ToolkitSupport check_toolkit_support(const TargetGpu& target, Version cuda);
/// The result of check_toolkit_support as a message; empty for ToolkitSupport::supported.
std::string describe_toolkit_incompatibility(const TargetGpu& target, Version cuda);

/// Targets that one toolkit can build for, and their flags.
struct FlagPlan {
  FlagGroup group;
  std::vector<Arch> archs;
  /// The toolkits that support `archs` and every target of `group`, oldest first.
  std::vector<Version> cuda_versions;
};

/// `cuda` is the toolkit that will build. If it does not support `targets`, the finding has `severity`.
std::vector<Finding> check_flag_plans(const std::vector<FlagPlan>& plans, const std::vector<TargetGpu>& targets,
                                      std::optional<Version> cuda, Severity severity);

} // namespace cuvet::project
