#pragma once

#include "cuda/toolkit.hpp"

#include <cstdint>

namespace cuvet::project {

enum class NvccFeatureKind : uint8_t { option, host_option, standard, library, behavior };

/// Parses the `kind` column of data/nvcc_features.csv.
inline NvccFeatureKind get_feature_kind(const NvccFeature& feature) {
  if (feature.kind == "option") {
    return NvccFeatureKind::option;
  }
  if (feature.kind == "host option") {
    return NvccFeatureKind::host_option;
  }
  if (feature.kind == "standard") {
    return NvccFeatureKind::standard;
  }
  return feature.kind == "library" ? NvccFeatureKind::library : NvccFeatureKind::behavior;
}

} // namespace cuvet::project
