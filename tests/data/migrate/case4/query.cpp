// Asks the driver about the first GPU.

#include <stdio.h>

#include <cuda.h>

static bool failed(CUresult status) {
  if (status != CUDA_SUCCESS) {
    printf("%s\n", getCudaDrvErrorString(status));
  }
  return status != CUDA_SUCCESS;
}

int main() {
  const CUdevice_attribute wanted = CU_DEVICE_ATTRIBUTE_WARP_SIZE;
  CUdevice device = 0;
  CUcontext context = 0;
  int lanes = 0;
  if (failed(cuInit(0)) || failed(cuDeviceGet(&device, 0)) || failed(cuCtxCreate(&context, 0, device)) ||
      failed(cuDeviceGetAttribute(&lanes, wanted, device))) {
    return 1;
  }
  printf("%s\n", lanes == 32 ? "passed" : "failed");
}
