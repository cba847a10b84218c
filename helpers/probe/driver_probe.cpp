// Usage: driver-probe LIBCUDA gpu|peers|load GPU [FILE OFFSET SIZE]...
// Device memory is never freed, because the process is short-lived.

#include "helpers/driver_api.hpp"
#include "helpers/probe_kernels.hpp"
#include "probed_library.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <span>
#include <string_view>

namespace cuvet::probing {
namespace {

using DevicePointer = uint64_t;
using Handle = void*;

constexpr unsigned k_block_count = 16;
constexpr unsigned k_threads_per_block = 256;
constexpr unsigned k_element_count = k_block_count * k_threads_per_block;
using HostBuffer = std::array<uint32_t, k_element_count>;

ProbedLibrary libcuda;

int query_device_attribute(int attribute, int gpu) {
  int value = 0;
  libcuda.try_call("cuDeviceGetAttribute", &value, attribute, gpu);
  return value;
}

Handle create_context(int gpu) {
  Handle context = nullptr;
  libcuda.call("cuCtxCreate_v2", &context, 0U, gpu);
  return context;
}

Handle load_module(const char* image) {
  Handle module = nullptr;
  libcuda.call("cuModuleLoadData", &module, image);
  return module;
}

DevicePointer allocate_zeroed_buffer() {
  DevicePointer memory = 0;
  libcuda.call("cuMemAlloc_v2", &memory, sizeof(HostBuffer));
  libcuda.call("cuMemsetD32_v2", memory, 0U, size_t{k_element_count});
  libcuda.call("cuCtxSynchronize");
  return memory;
}

template <typename Values = HostBuffer>
Values copy_to_host(DevicePointer memory) {
  Values values{};
  libcuda.call("cuMemcpyDtoH_v2", values.data(), memory, sizeof values);
  return values;
}

void launch_kernel(Handle module, const char* name, unsigned block_count, unsigned thread_count, DevicePointer output,
                   uint64_t texture = 0) {
  Handle kernel = nullptr;
  std::array<void*, 2> arguments = {&output, &texture};
  libcuda.call("cuModuleGetFunction", &kernel, module, name);
  libcuda.call("cuLaunchKernel", kernel, block_count, 1U, 1U, thread_count, 1U, 1U, 0U, Handle(), arguments.data(),
               Handle());
  libcuda.call("cuCtxSynchronize");
}

void expect_fill_pattern(const uint32_t* values) {
  for (unsigned i = 0; i < k_element_count; ++i) {
    libcuda.expect_equal("a value that the kernel wrote", values[i], 3 * i + 1);
  }
}

void test_copy() {
  HostBuffer sent{};
  std::iota(sent.begin(), sent.end(), 0x5A5A0000);
  const DevicePointer first_buffer = allocate_zeroed_buffer();
  const DevicePointer second_buffer = allocate_zeroed_buffer();
  libcuda.call("cuMemcpyHtoD_v2", first_buffer, sent.data(), sizeof sent);
  libcuda.call("cuMemcpyDtoD_v2", second_buffer, first_buffer, sizeof sent);
  const HostBuffer received = copy_to_host(second_buffer);
  for (unsigned i = 0; i < k_element_count; ++i) {
    libcuda.expect_equal("a value copied to the GPU and back", received[i], sent[i]);
  }
}

void test_launch(Handle module) {
  const DevicePointer output = allocate_zeroed_buffer();
  launch_kernel(module, "fill", k_block_count, k_threads_per_block, output);
  expect_fill_pattern(copy_to_host(output).data());
}

void test_atomics(Handle module) {
  const DevicePointer output = allocate_zeroed_buffer();
  launch_kernel(module, "count", k_block_count, k_threads_per_block, output);
  const HostBuffer values = copy_to_host(output);
  libcuda.expect_equal("the sum", values[0], k_element_count * (k_element_count - 1.0) / 2);
  libcuda.expect_equal("the maximum", values[1], k_element_count - 1);
}

void test_texture() {
  struct ArrayDescriptor {
    size_t width;
    size_t height = 0;
    int format = 0x20; // CU_AD_FORMAT_FLOAT
    unsigned channel_count = 1;
  };
  struct ResourceDescriptor {
    int resource_type = 0; // CU_RESOURCE_TYPE_ARRAY
    Handle array = nullptr;
    std::array<int, 32> padding{};
  };
  struct TextureDescriptor {
    std::array<int, 3> address_modes = {1, 1, 1}; // CU_TR_ADDRESS_MODE_CLAMP
    int filter_mode = 1;                          // CU_TR_FILTER_MODE_LINEAR
    std::array<int, 22> padding{};
  };
  constexpr std::array<float, 4> k_texels = {0, 8, 16, 48};
  constexpr std::array<float, 10> k_expected_values = {4, 6, 8, 10, 12, 14, 16, 24, 32, 40};
  const ArrayDescriptor array_descriptor{k_texels.size()};
  const TextureDescriptor texture_descriptor;
  ResourceDescriptor resource_descriptor;
  uint64_t texture = 0;
  libcuda.call("cuArrayCreate_v2", &resource_descriptor.array, &array_descriptor);
  libcuda.call("cuMemcpyHtoA_v2", resource_descriptor.array, size_t{0}, k_texels.data(), sizeof k_texels);
  libcuda.call("cuTexObjectCreate", &texture, &resource_descriptor, &texture_descriptor, Handle());
  const DevicePointer output = allocate_zeroed_buffer();
  launch_kernel(load_module(k_texture_ptx), "sample", 1, k_expected_values.size(), output, texture);
  const auto values = copy_to_host<std::array<float, k_expected_values.size()>>(output);
  for (size_t i = 0; i < values.size(); ++i) {
    libcuda.expect_equal("a filtered value", values[i], k_expected_values[i]);
  }
}

void test_pinned_memory(Handle module) {
  uint32_t* pinned = nullptr;
  const DevicePointer output = allocate_zeroed_buffer();
  libcuda.call("cuMemHostAlloc", &pinned, sizeof(HostBuffer), 0U);
  launch_kernel(module, "fill", k_block_count, k_threads_per_block, output);
  libcuda.call("cuMemcpyDtoHAsync_v2", pinned, output, sizeof(HostBuffer), Handle());
  if (libcuda.call("cuCtxSynchronize")) {
    expect_fill_pattern(pinned);
  }
}

void test_managed_memory(Handle module) {
  uint32_t* managed = nullptr;
  if (libcuda.call("cuMemAllocManaged", &managed, sizeof(HostBuffer), 1U)) {
    std::fill_n(managed, k_element_count, 0);
    launch_kernel(module, "fill", k_block_count, k_threads_per_block, reinterpret_cast<DevicePointer>(managed));
    expect_fill_pattern(managed);
  }
}

void report_device_properties(int gpu) {
  constexpr int k_last_attribute = 127;
  std::array<char, 256> name{};
  size_t memory_size = 0;
  if (libcuda.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, gpu) &&
      libcuda.call("cuDeviceTotalMem_v2", &memory_size, gpu)) {
    print_protocol_line(keywords::k_fact, "%s %s", facts::k_gpu_name, name.data());
    print_protocol_line(keywords::k_fact, "%s %zu", facts::k_memory_size, memory_size);
  }
  for (int attribute = 1; attribute <= k_last_attribute; ++attribute) {
    if (int value = 0; libcuda.try_call("cuDeviceGetAttribute", &value, attribute, gpu) == 0) {
      print_protocol_line(keywords::k_fact, "%d %d", attribute, value);
    }
  }
}

bool run_device_setup_steps(int gpu) {
  return libcuda.run_step("properties", [&] { report_device_properties(gpu); }) &&
         libcuda.run_step(steps::k_context, [&] { create_context(gpu); });
}

template <typename Body>
bool run_step_if_supported(const char* name, bool is_supported, Body body) {
  return libcuda.run_step(name, [&] {
    if (is_supported) {
      body();
    } else {
      libcuda.stop_step(keywords::k_skipped, "this GPU does not support the feature");
    }
  });
}

void test_gpu(int gpu) {
  if (!run_device_setup_steps(gpu)) {
    return;
  }
  const int capability_major = query_device_attribute(k_capability_major_attribute, gpu);
  Handle module = nullptr;
  libcuda.run_step("copy", test_copy);
  if (!run_step_if_supported(steps::k_compile, capability_major >= 2, [&] { module = load_module(k_basic_ptx); }) ||
      !libcuda.run_step("launch", [&] { test_launch(module); })) {
    return;
  }
  libcuda.run_step(steps::k_printf, [&] { launch_kernel(module, "greet", 1, 1, 0); });
  run_step_if_supported("texture", capability_major >= 3, test_texture);
  libcuda.run_step("atomics", [&] { test_atomics(module); });
  libcuda.run_step("pinned", [&] { test_pinned_memory(module); });
  const bool has_managed_memory = query_device_attribute(k_managed_memory_attribute, gpu) != 0;
  run_step_if_supported("managed", has_managed_memory, [&] { test_managed_memory(module); });
}

struct PeerContext {
  Handle context;
  Handle module;
};

// Over a faulty link, or behind an IOMMU, the calls succeed but the data is not transferred.
void test_peer_access(const PeerContext& local, const PeerContext& remote) {
  libcuda.call("cuCtxSetCurrent", remote.context);
  const DevicePointer remote_buffer = allocate_zeroed_buffer();
  libcuda.call("cuCtxSetCurrent", local.context);
  const DevicePointer local_buffer = allocate_zeroed_buffer();
  libcuda.call("cuCtxEnablePeerAccess", remote.context, 0U);
  launch_kernel(local.module, "fill", k_block_count, k_threads_per_block, remote_buffer);
  libcuda.call("cuMemcpyPeer", local_buffer, local.context, remote_buffer, remote.context, sizeof(HostBuffer));
  expect_fill_pattern(copy_to_host(local_buffer).data());
  libcuda.call("cuCtxSetCurrent", remote.context);
  expect_fill_pattern(copy_to_host(remote_buffer).data());
  // A GPU supports at most eight peers at a time.
  libcuda.try_call("cuCtxSetCurrent", local.context);
  libcuda.try_call("cuCtxDisablePeerAccess", remote.context);
}

void test_all_peer_pairs(int gpu_count) {
  // The helpers do not link libstdc++, so they cannot use std::vector.
  auto* peers = static_cast<PeerContext*>(std::calloc(static_cast<size_t>(gpu_count), sizeof(PeerContext)));
  const auto get_peer_context = [&](int gpu) -> const PeerContext& {
    if (peers[gpu].context == nullptr) {
      peers[gpu] = {create_context(gpu), load_module(k_basic_ptx)};
    }
    return peers[gpu];
  };
  const auto test_pair = [&](int local_gpu, int remote_gpu) {
    int can_access = 0;
    if (libcuda.call("cuDeviceCanAccessPeer", &can_access, local_gpu, remote_gpu) && can_access == 0) {
      libcuda.stop_step(keywords::k_skipped, "these GPUs do not support peer access");
    } else {
      test_peer_access(get_peer_context(local_gpu), get_peer_context(remote_gpu));
    }
  };
  for (int local_gpu = 0; local_gpu < gpu_count; ++local_gpu) {
    for (int remote_gpu = 0; remote_gpu < gpu_count; ++remote_gpu) {
      if (local_gpu != remote_gpu) {
        std::array<char, 32> step_name{};
        std::snprintf(step_name.data(), step_name.size(), "peer %d %d", local_gpu, remote_gpu);
        libcuda.run_step(step_name.data(), [&] { test_pair(local_gpu, remote_gpu); });
      }
    }
  }
  std::free(peers);
}

void test_module_load(const char* path, off_t offset, size_t size) {
  auto* image = static_cast<char*>(std::calloc(size + 1, 1)); // PTX must be NUL-terminated.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (image == nullptr || pread(descriptor, image, size, offset) != static_cast<ssize_t>(size)) {
    libcuda.stop_step(keywords::k_skipped, "the module cannot be read from its file");
  }
  libcuda.call("cuModuleUnload", load_module(image));
  close(descriptor);
  std::free(image);
}

// `arguments` is FILE OFFSET SIZE for each module.
void test_module_loads(int gpu, std::span<char*> arguments) {
  if (!run_device_setup_steps(gpu)) {
    return;
  }
  for (; arguments.size() >= 3; arguments = arguments.subspan(3)) {
    libcuda.run_step(steps::k_load, [&] {
      test_module_load(arguments[0], std::strtoll(arguments[1], nullptr, 10), std::strtoull(arguments[2], nullptr, 10));
    });
  }
}

// Returns the number of GPUs, or 0 on failure.
int initialize_driver() {
  int gpu_count = 0;
  libcuda.run_step(steps::k_initialize, [&] {
    if (int version = 0; libcuda.try_call("cuDriverGetVersion", &version) == 0) {
      print_protocol_line(keywords::k_fact, "%s %d", facts::k_cuda_version, version);
    }
    if (libcuda.call("cuInit", 0U) && libcuda.call("cuDeviceGetCount", &gpu_count)) {
      print_protocol_line(keywords::k_fact, "%s %d", facts::k_gpu_count, gpu_count);
    }
    if (gpu_count <= 0) {
      libcuda.stop_step(keywords::k_wrong_result, "cuDeviceGetCount reports no GPU");
    }
  });
  return gpu_count;
}

} // namespace
} // namespace cuvet::probing

int main(int argc, char** argv) {
  using namespace cuvet::probing;
  if (argc < 4 || !libcuda.open(argv[1])) {
    return 0;
  }
  const int gpu_count = initialize_driver();
  if (gpu_count <= 0) {
    return 0;
  }
  const std::string_view mode = argv[2];
  const auto gpu = static_cast<int>(std::strtol(argv[3], nullptr, 10));
  if (mode == modes::k_gpu) {
    test_gpu(gpu);
  } else if (mode == modes::k_peers) {
    test_all_peer_pairs(gpu_count);
  } else if (mode == modes::k_load) {
    test_module_loads(gpu, std::span(argv + 4, argv + argc));
  }
}
