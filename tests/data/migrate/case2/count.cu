// Counts the GPUs through the driver, and times a copy with cutil.

#include <stdio.h>

#include <cuda.h>
#include <cutil.h>

int main(int argc, char** argv) {
  int count;
  cuInit(0);
  cuDeviceGetCount(&count);
  printf("%d devices\n", count);

  CUT_DEVICE_INIT(argc, argv);
  unsigned int timer = 0;
  CUT_SAFE_CALL(cutCreateTimer(&timer));
  CUT_SAFE_CALL(cutStartTimer(timer));
  float sent[4] = {1, 2, 3, 4}, received[4] = {0}, *device;
  CUDA_SAFE_CALL(cudaMalloc((void**)&device, sizeof sent));
  CUDA_SAFE_CALL(cudaMemcpy(device, sent, sizeof sent, cudaMemcpyHostToDevice))
  CUDA_SAFE_CALL(cudaMemcpy(received, device, sizeof sent, cudaMemcpyDeviceToHost));
  CUT_CHECK_ERROR("copy");
  CUT_SAFE_CALL(cutStopTimer(timer));
  printf("%s\n", cutComparef(sent, received, 4) && cutGetTimerValue(timer) > 0 ? "passed" : "failed");
  CUT_EXIT(argc, argv);
}
