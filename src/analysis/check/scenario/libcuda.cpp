#include "analysis/check/scenario/libcuda.hpp"

#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::optional<Driver> infer_libcuda_driver(const Binary& binary) {
  const auto cuda_version = binary.driver ? binary.driver->cuda_version : std::nullopt;
  if (binary.library_version) {
    return Driver::make_for_version(*binary.library_version, cuda_version);
  }
  return cuda_version ? std::optional(Driver::make_for_cuda(*cuda_version)) : std::nullopt;
}

std::strong_ordering compare_driver_versions(const Driver& left, const Driver& right) {
  const bool has_exact_versions =
      left.version && left.version->has_minor() && right.version && right.version->has_minor();
  return has_exact_versions ? *left.version <=> *right.version : left.branch <=> right.branch;
}

// Any libcuda that is newer than the kernel module attempts forward compatibility, in any directory.
LibcudaState evaluate_forward_compatibility(const Libcuda& libcuda, const Driver& libcuda_driver,
                                            const Driver& kernel_driver, MarketSegment market) {
  const auto supported_branches =
      libcuda.binary->driver ? libcuda.binary->driver->kernel_module_branches : std::nullopt;
  const int module_branch = kernel_driver.version.value_or(kernel_driver.branch).get_major();
  const bool supports_module_branch =
      supported_branches ? contains_value(*supported_branches, module_branch)
                         : is_toolkit_libcuda(libcuda) || libcuda_driver.branch == kernel_driver.branch;
  if (!supports_module_branch) {
    return LibcudaState::mismatched;
  }
  if (market == MarketSegment::consumer) {
    return LibcudaState::unsupported_gpu;
  }
  return supported_branches && market == MarketSegment::datacentre ? LibcudaState::forward_compatible
                                                                   : LibcudaState::unknown;
}

LibcudaState evaluate_libcuda_state(const Libcuda& libcuda, const Host& host, const GpuModel& gpu) {
  if (host.platform == HostPlatform::wsl) {
    // The libcuda that Windows provides has no version in its file name. A Linux driver's libcuda needs a kernel
    // module, which WSL does not have.
    const bool is_linux_driver =
        libcuda.binary->library_version && !libcuda.lookup->candidate.path.starts_with("/usr/lib/wsl/");
    return is_linux_driver ? LibcudaState::mismatched : LibcudaState::matched;
  }
  if (host.platform == HostPlatform::jetson || !host.kernel_driver) {
    return LibcudaState::matched;
  }
  if (!libcuda.driver) {
    return LibcudaState::unknown;
  }
  const auto order = compare_driver_versions(*libcuda.driver, *host.kernel_driver);
  if (std::is_gt(order)) {
    return evaluate_forward_compatibility(libcuda, *libcuda.driver, *host.kernel_driver, gpu.market);
  }
  return std::is_eq(order) ? LibcudaState::matched : LibcudaState::mismatched;
}

} // namespace

bool is_toolkit_libcuda(const Libcuda& libcuda) {
  return libcuda.state == LibcudaState::stub ||
         (libcuda.lookup != nullptr && contains(libcuda.lookup->candidate.path, "compat"));
}

Libcuda find_libcuda(const LinkMap& link_map, const Host& host, const GpuModel& gpu) {
  const LibraryLookup* lookup = find_first(link_map.lookups, [&](const LibraryLookup& candidate) {
    if (candidate.outcome == LookupOutcome::found) {
      return link_map.objects[candidate.object_index].binary->driver.has_value();
    }
    return is_libcuda(candidate.name) && candidate.dependency_kind != DependencyKind::preloaded;
  });
  if (lookup == nullptr || lookup->outcome == LookupOutcome::assumed) {
    return {};
  }
  if (lookup->has_failed()) {
    return {LibcudaState::missing, lookup};
  }
  const Binary* binary = link_map.objects[lookup->object_index].binary;
  if (binary->driver && binary->driver->is_stub) {
    return {LibcudaState::stub, lookup, binary};
  }
  Libcuda libcuda{.lookup = lookup, .binary = binary, .driver = infer_libcuda_driver(*binary)};
  libcuda.state = evaluate_libcuda_state(libcuda, host, gpu);
  return libcuda;
}

} // namespace cuvet
