// Ignores every CUDA status, and exits 0. argv[1] selects an entry of k_modes: an error, or a benign failing call.
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void fill(int* out) { out[threadIdx.x] = 7; }
__global__ void write_out_of_bounds(int* out) { out[size_t{1} << 34] = 1; }
__global__ void misalign(int* out) { *reinterpret_cast<volatile int*>(reinterpret_cast<char*>(out) + 1) = 1; }
__global__ void fail_assertion(int* out) { assert(*out == 12345); }
__global__ void execute_trap() { __trap(); }
__global__ void __launch_bounds__(64) write_bounded(int* out) { *out = 1; }
__global__ void spin_wait() {
  for (const long long start = clock64(); clock64() - start < 20'000'000;) {
  }
}

namespace {

constexpr size_t k_oversized_bytes = size_t{1} << 42;
int* out = nullptr;

void allocate_oversized_buffer() {
  int* huge = nullptr;
  cudaMalloc(&huge, k_oversized_bytes);
  cudaMemset(huge, 0, 4);
}

void retry_smaller_allocations() {
  void* memory = nullptr;
  for (size_t bytes = k_oversized_bytes; cudaMalloc(&memory, bytes) != cudaSuccess && bytes > 1;) {
    bytes /= 1024;
  }
  cudaGetLastError();
}

void poll_until_done() {
  spin_wait<<<1, 1>>>();
  while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
  }
}

void query_host_pointer() {
  int local = 0;
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, &local);
  cudaGetLastError();
}

void free_twice() {
  void* memory = nullptr;
  cudaMalloc(&memory, 4);
  cudaFree(memory);
  cudaFree(memory);
}

void copy_out_of_bounds() {
  static char source[8 << 20];
  cudaMemcpy(out, source, sizeof source, cudaMemcpyHostToDevice);
}

void time_unrecorded_events() {
  cudaEvent_t event = nullptr;
  float milliseconds = 0;
  cudaEventCreate(&event);
  cudaEventElapsedTime(&milliseconds, event, event);
}

void synchronize_during_capture() {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaStreamSynchronize(stream);
  cudaStreamEndCapture(stream, &graph);
}

void use_after_fork() {
  if (fork() == 0) {
    cudaMalloc(&out, 4);
    _exit(0);
  }
  wait(nullptr);
}

void launch_oversized_block() {
  for (int i = 0; i < 1000; ++i) {
    fill<<<1, 4096>>>(out);
  }
}

void launch_oversized_cooperative_grid() {
  void* arguments[] = {&out};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(fill), 1 << 20, 32, arguments);
}

const struct {
  const char* name;
  void (*run)();
} k_modes[] = {
    {"back-off", retry_smaller_allocations},
    {"poll", poll_until_done},
    {"ask", query_host_pointer},
    {"out-of-memory", allocate_oversized_buffer},
    {"free-twice", free_twice},
    {"copy-too-much", copy_out_of_bounds},
    {"unrecorded-event", time_unrecorded_events},
    {"capture", synchronize_during_capture},
    {"fork", use_after_fork},
    {"too-wide", launch_oversized_block},
    {"cooperative", launch_oversized_cooperative_grid},
    {"empty-grid", [] { fill<<<0, 32>>>(out); }},
    {"shared-memory", [] { fill<<<1, 32, 1 << 20>>>(out); }},
    {"bounds", [] { write_bounded<<<1, 128>>>(out); }},
    {"scribble", [] { write_out_of_bounds<<<1, 1>>>(out); }},
    {"misalign", [] { misalign<<<1, 1>>>(out); }},
    {"assert", [] { fail_assertion<<<1, 1>>>(out); }},
    {"trap", [] { execute_trap<<<1, 1>>>(); }},
    {"device", [] { cudaSetDevice(99); }},
    {"direction", [] { cudaMemcpy(out, out, 4, static_cast<cudaMemcpyKind>(9)); }},
};

} // namespace

int main(int argc, char** argv) {
  int result = 0;
  cudaMalloc(&out, 1024);
  fill<<<1, 32>>>(out);
  for (const auto& mode : k_modes) {
    if (argc > 1 && std::strcmp(argv[1], mode.name) == 0) {
      mode.run();
    }
  }
  cudaDeviceSynchronize();
  cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("%d\n", result);
}
