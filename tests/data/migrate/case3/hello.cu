// Prints from the device.

#include <stdio.h>

__global__ void hello() { printf("passed\n"); }

int main() {
  cudaDeviceProp properties;
  if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess || properties.clockRate <= 0) {
    return 1;
  }
  cudaThreadSetLimit(cudaLimitPrintfFifoSize, 1 << 20);
  hello<<<1, 1>>>();
  const cudaError_t status = cudaThreadSynchronize();
  cudaThreadExit();
  return status;
}
