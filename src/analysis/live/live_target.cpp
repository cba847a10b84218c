#include "analysis/live/live_target.hpp"

#include "analysis/check/capture_snapshot.hpp"
#include "facts/host/read_host.hpp"
#include "util/algorithms.hpp"

#include <algorithm>
#include <memory>

namespace cuvet {
namespace {

Driver infer_loaded_driver(AnalysisContext& context, const ObservedProcess& process) {
  if (const std::string* libcuda_path = find_last(process.loaded_libraries, is_libcuda)) {
    if (const auto version = context.get_binary_cache().read(*libcuda_path).library_version) {
      return Driver::make_for_version(*version, process.driver.cuda_version);
    }
  }
  if (process.driver.cuda_version) {
    return Driver::make_for_cuda(*process.driver.cuda_version);
  }
  return Driver::make_for_version(get_newest_known_driver());
}

} // namespace

LiveTarget make_live_target(AnalysisContext& context, const ObservedProcess& process) {
  Environment environment = process.environment;
  Host host =
      read_host(context.get_file_system(), environment, HostDetailLevel::runtime_only, /*may_query_driver=*/true);
  const std::optional<GpuModel>& observed_gpu = process.driver.gpu;
  const auto matches_observed_gpu = [&](const Gpu& gpu) {
    return !observed_gpu || gpu.model.arch == observed_gpu->arch;
  };
  const bool is_gpu_listed = std::ranges::any_of(host.gpus, matches_observed_gpu);
  if (!is_gpu_listed) {
    host.gpus = {{.model = observed_gpu.value_or(GpuModel{"this machine"}),
                  .bound_driver = "nvidia",
                  .is_listed_by_driver = true}};
    host.kernel_driver = host.kernel_driver.value_or(infer_loaded_driver(context, process));
    host.device_nodes.clear();
    if (observed_gpu) {
      environment.erase("CUDA_VISIBLE_DEVICES");
    }
  }
  return {.config = TargetConfig::create(std::move(host), std::move(environment)),
          .has_placeholder_gpu = !is_gpu_listed && !observed_gpu};
}

TargetConfig apply_loaded_libraries(AnalysisContext& context, const CheckUnit& unit, TargetConfig target_config,
                                    const std::vector<std::string>& loaded_libraries) {
  BinaryCache& binaries = context.get_binary_cache();
  const LinkMap& link_map = context.get_process(unit, target_config).link_map;
  RecordedSystem system =
      target_config.recorded_system ? *target_config.recorded_system : RecordedSystem{.platform = link_map.platform};
  bool differs_from_prediction = false;
  for (const std::string& path : loaded_libraries) {
    if (find_library(path) == nullptr) {
      continue;
    }
    const Binary& binary = binaries.read(path);
    const std::string& soname = binary.linkage.soname;
    const bool is_requested =
        std::ranges::any_of(link_map.lookups, [&](const LibraryLookup& lookup) { return lookup.name == soname; });
    const LoadedObject* predicted = link_map.find_object(soname);
    if (is_requested && (predicted == nullptr || &binaries.read(predicted->path) != &binary)) {
      differs_from_prediction = true;
    }
    system.libraries.insert(
        system.libraries.begin(),
        {soname,
         link_map.platform.bitness,
         {make_recorded_file({path, SearchPathKind::explicit_path, "the libraries that the program loaded"}, binary)}});
  }
  if (differs_from_prediction) {
    target_config.recorded_system = std::make_shared<RecordedSystem>(std::move(system));
  }
  return target_config;
}

} // namespace cuvet
