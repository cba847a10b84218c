// Prints the minimum time of an empty launch in nanoseconds. -DWITH_CUPTI adds a callback to each driver call.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#ifdef WITH_CUPTI
#include <dlfcn.h>

static void ignore_callback(void* /*user*/, int /*domain*/, unsigned /*id*/, const void* /*data*/) {}

static bool subscribe_to_cupti() {
  constexpr int k_driver_domain = 1;
  void* cupti = dlopen(WITH_CUPTI, RTLD_NOW);
  void* subscriber = nullptr;
  return cupti != nullptr &&
         reinterpret_cast<int (*)(void**, decltype(&ignore_callback), void*)>(dlsym(cupti, "cuptiSubscribe"))(
             &subscriber, ignore_callback, nullptr) == 0 &&
         reinterpret_cast<int (*)(unsigned, void*, int)>(dlsym(cupti, "cuptiEnableDomain"))(1, subscriber,
                                                                                            k_driver_domain) == 0;
}
#else
static bool subscribe_to_cupti() { return true; }
#endif

__global__ void empty_kernel() {}

int main(int /*argc*/, char** argv) {
  constexpr int k_batch_size = 500;
  if (!subscribe_to_cupti()) {
    return 1;
  }
  empty_kernel<<<1, 1>>>();
  std::chrono::duration<double, std::nano> min_duration = std::chrono::hours(1);
  for (int round = std::atoi(argv[1]); round > 0; --round) {
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < k_batch_size; ++i) {
      empty_kernel<<<1, 1>>>();
    }
    min_duration = std::min<decltype(min_duration)>(min_duration, std::chrono::steady_clock::now() - start);
  }
  std::printf("%.1f\n", min_duration.count() / k_batch_size);
  return cudaDeviceSynchronize() != cudaSuccess;
}
