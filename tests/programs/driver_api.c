// Loads the file named by MODULE, embedded as plain data, through the driver API.
#include "report.h"

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxSetCurrent(void* context);
int cuModuleLoadData(void** module, const void* image);
int cuModuleGetFunction(void** function, void* module, const char* name);

extern const char embedded[];
__asm__(".pushsection .rodata\n.balign 8\nembedded:\n.incbin \"" MODULE "\"\n.byte 0\n.popsection");

int main(void) {
  void* context = NULL;
  void* module = NULL;
  void* function = NULL;
  if (report_status("init", cuInit(0)) != 0) {
    return 1;
  }
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  const int status = cuModuleLoadData(&module, embedded);
  report_status("kernel", status != 0 ? status : cuModuleGetFunction(&function, module, "_Z12first_kernelPi"));
}
