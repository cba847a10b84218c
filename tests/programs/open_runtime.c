// Loads the runtime with dlopen, as the program in support case 1 did.
#include <dlfcn.h>

#include "report.h"

int main(void) {
  void* runtime = dlopen(RUNTIME, RTLD_NOW);
  if (!runtime) {
    return 127;
  }
  int (*get_device_count)(int*) = (int (*)(int*))dlsym(runtime, "cudaGetDeviceCount");
  int count = 0;
  return report_status("init", get_device_count(&count)) != 0;
}
