#pragma once

#include "facts/package/package_tables.hpp"

#include <optional>
#include <string>

namespace cuvet {

/// One dependency of a wheel or a conda package.
struct Requirement {
  std::string name;
  /// The original text, without its environment markers.
  std::string text;
  /// True if only an extra requires it.
  bool is_optional = false;
  Version min_version;
  std::optional<Version> max_version;
  bool is_max_inclusive = false;
  const ProviderInfo* provider = nullptr;

  /// Parses pip's syntax, "name[extra]>=1,<2; marker", and conda's, "name >=1,<2 build".
  static Requirement parse(std::string_view line);

  /// Whether the upper bound admits `release` or a later version.
  bool allows_at_least(Version release) const {
    return !max_version || release < max_version || (is_max_inclusive && release == max_version);
  }
  std::optional<Version> infer_cuda_major() const;
};

/// Lowercases `name` and replaces each run of "-", "_" and "." with "-", as package indexes do.
std::string normalize_package_name(std::string_view name);
/// 12 for "nvidia-nccl-cu12", "cupy-cuda12x" and "jax-cuda12-pjrt".
std::optional<Version> parse_cuda_major_from_name(std::string_view name);

} // namespace cuvet
