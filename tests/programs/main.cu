// Launches whichever of the two kernels were linked in, and continues after a failure.
#include "report.h"

__attribute__((weak)) void launch_first(int* out);
__attribute__((weak)) void launch_second(int* out);

static int run_kernel(void (*launch)(int*), int* out) {
  cudaMemset(out, 0, sizeof(int));
  launch(out);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    return status;
  }
  int value = 0;
  const cudaError_t status = cudaMemcpy(&value, out, sizeof(int), cudaMemcpyDeviceToHost);
  return status == cudaSuccess && value == 0 ? -1 : status;
}

int main() {
  int* out = nullptr;
  if (report_status("init", cudaMalloc(&out, sizeof(int))) != 0) {
    return 1;
  }
  if (launch_first != nullptr) {
    report_status("kernel", run_kernel(launch_first, out));
  }
  if (launch_second != nullptr) {
    report_status("kernel", run_kernel(launch_second, out));
  }
}
