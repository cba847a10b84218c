#include "cuda/gpu.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

MarketSegment parse_market_segment(std::string_view name) {
  if (name == "consumer") {
    return MarketSegment::consumer;
  }
  if (name == "workstation") {
    return MarketSegment::workstation;
  }
  return name == "datacentre" ? MarketSegment::datacentre : MarketSegment::embedded;
}

// A PCI ID that is missing from gpus.csv may still be in the ID range of a known chip.
std::optional<Arch> find_arch_by_pci_id(int pci_id) {
  for (CsvReader row(get_embedded_csv("pci")); row.read_next_row();) {
    if (const auto capability = row.get_optional_version("cc");
        capability && row.get_number("first_id", 16) <= pci_id && pci_id <= row.get_number("last_id", 16)) {
      return Arch::convert_capability(*capability);
    }
  }
  return std::nullopt;
}

// Null if several GPU generations share `name`.
const GpuInfo* find_unique_gpu_by_name(std::string_view name) {
  const auto has_name = [&](const GpuInfo& gpu) {
    return gpu.name == name || gpu.name == get_text_after(name, "NVIDIA ");
  };
  const GpuInfo* first_match = find_first(get_known_gpus(), has_name);
  return first_match == find_last(get_known_gpus(), has_name) ? first_match : nullptr;
}

} // namespace

const std::vector<GpuInfo>& get_known_gpus() {
  static const auto k_gpus = read_csv_table("gpus", [](const CsvReader& row) {
    return GpuInfo{row.get_text("name"), Arch::convert_capability(row.get_version("cc")),
                   parse_market_segment(row.get_text("market")), row.get_text("pci_ids")};
  });
  return k_gpus;
}

GpuModel resolve_gpu_model(std::optional<int> pci_id, std::string_view name) {
  const std::string hex_id = pci_id ? format("{:04x}", *pci_id) : "";
  const GpuInfo* known_gpu =
      find_first(get_known_gpus(), [&](const GpuInfo& gpu) { return pci_id && contains(gpu.pci_ids, hex_id); });
  if (known_gpu == nullptr) {
    known_gpu = find_unique_gpu_by_name(name);
  }

  GpuModel model;
  if (known_gpu != nullptr) {
    model = known_gpu->to_model();
  } else if (pci_id) {
    model = {format("NVIDIA GPU 10de:{}", hex_id), find_arch_by_pci_id(*pci_id)};
  }
  if (!name.empty()) {
    model.name = name;
  }
  if (contains(name, "GeForce")) {
    model.market = MarketSegment::consumer;
  }
  return model;
}

std::optional<GpuModel> find_jetson_model(std::string_view compatible) {
  for (CsvReader row(get_embedded_csv("jetsons")); row.read_next_row();) {
    if (contains(compatible, row.get_text("chip"))) {
      return GpuModel{std::string(row.get_text("name")), Arch::convert_capability(row.get_version("cc")),
                      MarketSegment::embedded};
    }
  }
  return std::nullopt;
}

std::optional<Version> find_jetson_cuda_version(Version l4t_release) {
  std::optional<Version> cuda;
  for (CsvReader row(get_embedded_csv("jetson_releases"));
       row.read_next_row() && row.get_version("from_l4t") <= l4t_release;) {
    cuda = row.get_version("cuda");
  }
  return cuda;
}

} // namespace cuvet
