#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace cuvet {

enum class Tristate : uint8_t { yes, no, unknown };

/// The capabilities of one driver release.
struct Driver {
  /// The full version (580.178.04) or only the branch (580). nullopt if only the CUDA version is known.
  std::optional<Version> version;
  Version branch;
  Version cuda_version;
  Version max_ptx_version;
  bool supports_zstd = false;
  /// If true, the capabilities from the tables are lower bounds.
  bool is_newer_than_tables = false;
  bool is_cuda_version_exact = true;

  /// `reported_cuda` is the CUDA version that the driver reports, and overrides the tables.
  static Driver make_for_version(Version version, std::optional<Version> reported_cuda = std::nullopt);
  static Driver make_for_cuda(Version cuda);
  static Driver make_newest_for_gpu(Arch gpu);

  /// "driver 580.178.04", or "a CUDA 12.6 driver".
  std::string get_display_name() const;
  Tristate supports_ptx(Version ptx_version) const;
  Tristate supports_runtime(Version runtime) const;
};

// Each find_min_driver_* function returns a branch, or nullopt if no branch in the tables qualifies.
std::optional<Version> find_min_driver_for_gpu(Arch gpu);
std::optional<Version> find_min_driver_for_cuda(Version cuda);
std::optional<Version> find_min_driver_for_ptx(Version ptx);
/// Takes minor-version compatibility into account.
std::optional<Version> find_min_driver_for_runtime(Version runtime);
Version get_min_driver_for_zstd();
Version get_newest_known_driver();

} // namespace cuvet
