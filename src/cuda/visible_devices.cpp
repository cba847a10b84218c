// The list is read up to the first entry that names no GPU. The first entry decides whether it is a list of indices
// or of UUIDs. All of this was measured on driver 580: see tests/unit/visible_devices_test.cpp.

#include "cuda/visible_devices.hpp"

#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <cstdlib>

namespace cuvet {
namespace {

bool is_device_uuid(std::string_view entry) { return entry.starts_with("GPU-") || entry.starts_with("MIG-"); }

std::string extract_uuid_digits(std::string_view uuid) {
  constexpr size_t k_uuid_digits = 32;
  return replace_all(to_lowercase(get_text_after(uuid, "-")), "-", "").substr(0, k_uuid_digits);
}

std::optional<size_t> find_gpu_by_uuid(std::string_view entry, const std::vector<std::string>& uuids) {
  const std::string prefix = is_device_uuid(entry) ? extract_uuid_digits(entry) : "";
  const auto has_prefix = [&](const std::string& uuid) { return extract_uuid_digits(uuid).starts_with(prefix); };
  if (prefix.empty() || std::ranges::count_if(uuids, has_prefix) != 1) {
    return std::nullopt;
  }
  return static_cast<size_t>(std::ranges::find_if(uuids, has_prefix) - uuids.begin());
}

std::optional<size_t> parse_gpu_index(const std::string& entry, size_t gpu_count) {
  char* end = nullptr;
  const auto index = static_cast<uint32_t>(std::strtoul(entry.c_str(), &end, 10));
  return end != entry.c_str() && index < gpu_count ? std::optional<size_t>(index) : std::nullopt;
}

} // namespace

VisibleDevices parse_visible_devices(std::string_view value, const std::vector<std::string>& uuids) {
  VisibleDevices visible{.uses_indexes = !is_device_uuid(value)};
  for (const std::string_view entry : split_string(value, ",")) {
    const auto gpu_index =
        visible.uses_indexes ? parse_gpu_index(std::string(entry), uuids.size()) : find_gpu_by_uuid(entry, uuids);
    if (!gpu_index) {
      const bool is_unverifiable = entry.starts_with("MIG-") || contains_value(uuids, "");
      visible.is_indeterminate =
          !visible.uses_indexes && is_device_uuid(entry) && !extract_uuid_digits(entry).empty() && is_unverifiable;
      visible.first_invalid_entry = entry;
      break;
    }
    visible.has_duplicate = visible.has_duplicate || contains_value(visible.gpu_indexes, *gpu_index);
    append_unique(visible.gpu_indexes, *gpu_index);
  }
  return visible;
}

} // namespace cuvet
