// Times a texture-bound kernel with a migrated texture reference and with a hand-written texture object, then times
// bind calls. It uses APIs that CUDA 12 removed: bench/migrate.py migrates it first.

#include <algorithm>
#include <chrono>
#include <cstdio>

constexpr int kSide = 4096;
texture<float, 2> image;
texture<float> line;

template <class Fetch>
__device__ void blur_image(float* out, Fetch fetch) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int tap = 0; tap < 49; ++tap) {
    sum += fetch(x + tap % 7 * 0.7f, y + tap / 7 * 0.7f);
  }
  out[y * kSide + x] = sum;
}
__global__ void blur_with_reference(float* out) {
  blur_image(out, [](float x, float y) { return tex2D(image, x, y); });
}
__global__ void blur_with_object(float* out, cudaTextureObject_t object) {
  blur_image(out, [=](float x, float y) { return tex2D<float>(object, x, y); });
}

template <class Operation>
void print_timing(const char* name, int repeat_count, Operation operation) {
  double min_seconds = 1e9;
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int iteration = 0; iteration < repeat_count; ++iteration) {
      operation(iteration);
    }
    cudaDeviceSynchronize();
    min_seconds = std::min(
        min_seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeat_count);
  }
  std::printf("| %s | %.2f µs |\n", name, min_seconds * 1e6);
}

int main() {
  float* out;
  cudaArray_t array;
  cudaMalloc(&out, sizeof(float) * kSide * kSide);
  cudaMallocArray(&array, &image.channelDesc, kSide, kSide);
  image.filterMode = cudaFilterModeLinear;
  cudaBindTextureToArray(image, array);

  cudaResourceDesc resource = {cudaResourceTypeArray};
  resource.res.array.array = array;
  cudaTextureDesc sampler = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t object;
  cudaCreateTextureObject(&object, &resource, &sampler, nullptr);

  const dim3 block(16, 16), grid(kSide / 16, kSide / 16);
  print_timing("Kernel with a reference", 20, [&](int) { blur_with_reference<<<grid, block>>>(out); });
  print_timing("Kernel with a hand-written object", 20, [&](int) { blur_with_object<<<grid, block>>>(out, object); });
  print_timing("Bind to other memory", 1000,
               [&](int iteration) { cudaBindTexture(0, line, out + iteration % 2 * 1024, 4096); });
  print_timing("Bind to the same memory", 1000, [&](int) { cudaBindTexture(0, line, out, 4096); });
  print_timing("Bind to an array", 1000, [&](int) { cudaBindTextureToArray(image, array); });
  return cudaGetLastError();
}
