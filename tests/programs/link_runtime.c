// Needs no headers, so it links against runtimes whose nvcc is unavailable.
#include "report.h"

int cudaGetDeviceCount(int* count);

int main(void) {
  int count = 0;
  return report_status("init", cudaGetDeviceCount(&count)) != 0;
}
