#pragma once

#include "cuda/driver.hpp"
#include "cuda/gpu.hpp"
#include "util/os/process.hpp"

namespace cuvet {

/// A constraint that an image declares in a variable such as NVIDIA_REQUIRE_CUDA, and the container toolkit enforces.
struct DriverConstraint {
  std::string variable_name;
  /// A space means OR and a comma means AND, which binds more tightly.
  std::string expression;

  /// `unknown` if the result depends on a brand that the GPU's name does not determine, or on an unrecognized
  /// condition.
  Tristate evaluate(const Driver& driver, const GpuModel& gpu) const;
};

/// Empty if NVIDIA_DISABLE_REQUIRE is true.
std::vector<DriverConstraint> collect_driver_constraints(const Environment& environment);
/// The oldest branch, from `min_driver` on, that satisfies all `constraints` and supports `gpu`.
std::optional<Version> find_min_driver_for_constraints(const std::vector<DriverConstraint>& constraints,
                                                       const GpuModel& gpu, Version min_driver);

} // namespace cuvet
