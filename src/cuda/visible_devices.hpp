#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

struct VisibleDevices {
  /// Indexes into the `uuids` argument of parse_visible_devices.
  std::vector<size_t> gpu_indexes;
  /// A GPU is listed twice, which the driver rejects.
  bool has_duplicate = false;
  /// The entry at which parsing stopped, if any.
  std::string first_invalid_entry;
  /// An entry names a MIG instance, or a UUID while some GPU's UUID is unknown, so it may refer to any GPU.
  bool is_indeterminate = false;
  bool uses_indexes = false;
};

/// Parses CUDA_VISIBLE_DEVICES as the driver does. `uuids` has an entry for each GPU, in CUDA's order.
VisibleDevices parse_visible_devices(std::string_view value, const std::vector<std::string>& uuids);

} // namespace cuvet
