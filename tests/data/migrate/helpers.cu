// Uses the samples' helper headers. It needs no GPU.

#include <helper_cuda.h>
#include <helper_functions.h>
#include <helper_math.h>

int main() {
  const char* options[] = {"program", "--Size=12", "-quiet", "-name=x.pgm", "-sizeable"};
  char* name = 0;
  assert(getCmdLineArgumentInt(5, options, "size") == 12 && checkCmdLineFlag(5, options, "quiet"));
  assert(!checkCmdLineFlag(5, options, "qui") && getCmdLineArgumentString(5, options, "name", &name));

  float image[6] = {0, 0.2f, 0.4f, 0.6f, 0.8f, 1}, *loaded = 0;
  unsigned columns = 0, rows = 0;
  assert(sdkSavePGM(name, image, 3, 2) && sdkLoadPGM(sdkFindFilePath(name, 0), &loaded, &columns, &rows));
  assert(columns == 3 && rows == 2 && compareData(image, loaded, 6, 0.004f, 0) && sdkCompareL2fe(image, loaded, 6, 0.01f));
  loaded[1] = 1;
  assert(!compareData(image, loaded, 6, 0.004f, 0) && compareData(image, loaded, 6, 0.004f, 0.2f));

  float3 side = make_float3(make_int2(3, 4).x, 4, 0);
  assert(length(side) == 5 && dot(normalize(side), cross(side, make_float3(1))) < 1e-5f);
  side *= 2;
  assert(clamp(1 - side, -6.0f, 0.0f).y == -6 && make_int4(make_float4(side / 4, 9)).x == 1 && lerp(side, -side, 0.25f).y == 4);

  StopWatchInterface* timer = 0;
  sdkCreateTimer(&timer);
  assert(sdkGetTimerValue(&timer) == 0 && sdkStartTimer(&timer) && sdkStopTimer(&timer) && sdkDeleteTimer(&timer));
  printf("passed\n");
  fflush(stdout);
  checkCudaErrors(cudaErrorInvalidValue);
}
