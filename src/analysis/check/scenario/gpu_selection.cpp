#include "analysis/check/scenario/gpu_selection.hpp"

#include "util/algorithms.hpp"

namespace cuvet {

GpuSelection select_gpus(const Host& host, const Environment& environment) {
  std::vector<Gpu> gpus = host.gpus;
  // Skip GPUs that are reserved for a virtual machine, if CUDA can use another one.
  if (std::ranges::any_of(gpus, &Gpu::is_initialized_by_driver)) {
    std::erase_if(gpus, std::not_fn(&Gpu::is_initialized_by_driver));
  }
  const std::string* order = find_env_variable(environment, "CUDA_DEVICE_ORDER");
  const bool is_fastest_first = order == nullptr || *order != "PCI_BUS_ID";
  if (is_fastest_first) {
    std::ranges::stable_sort(gpus, std::greater(), [](const Gpu& gpu) { return gpu.model.arch; });
  }

  GpuSelection selection;
  if (const std::string* value = find_env_variable(environment, "CUDA_VISIBLE_DEVICES");
      value != nullptr && !gpus.empty()) {
    // A --target specification gives a GPU model but no count, so accept any plausible index.
    constexpr size_t k_synthetic_gpu_count = 64;
    if (host.is_synthetic) {
      gpus.resize(k_synthetic_gpu_count, Gpu(gpus.front()));
    }
    std::vector<std::string> uuids;
    std::ranges::transform(gpus, std::back_inserter(uuids), &Gpu::uuid);
    const VisibleDevices visible = parse_visible_devices(*value, uuids);
    selection.visible_devices = visible;
    if (!visible.gpu_indexes.empty() && !visible.is_indeterminate && visible.gpu_indexes.size() < gpus.size()) {
      selection.is_order_assumed =
          is_fastest_first && visible.uses_indexes && gpus.front().model.arch != gpus.back().model.arch;
      std::vector<Gpu> visible_gpus;
      std::ranges::transform(visible.gpu_indexes, std::back_inserter(visible_gpus),
                             [&](size_t index) { return gpus[index]; });
      gpus = std::move(visible_gpus);
    }
  }
  for (const Gpu& gpu : gpus) {
    if (!find_first(selection.gpus, [&](const Gpu& selected) { return selected.model == gpu.model; })) {
      selection.gpus.push_back(gpu);
    }
  }
  return selection;
}

} // namespace cuvet
