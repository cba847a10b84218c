/* A shim for the samples' helper_cuda.h, helper_functions.h and related headers, which toolkits no longer ship.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

/* Outside the include guard, because its runtime functions are defined only after the runtime has been included. */
#include "cuvet_sdk.h"

#ifndef CUVET_HELPER_H
#define CUVET_HELPER_H

/* Programs rely on these transitive includes. */
#include <algorithm>
#include <assert.h>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#ifndef EXIT_WAIVED
#define EXIT_WAIVED 2
#endif
#ifndef MAX
#define MAX(left, right) ((left) > (right) ? (left) : (right))
#endif
#ifndef MIN
#define MIN(left, right) ((left) < (right) ? (left) : (right))
#endif

/* The success status of every CUDA library is 0. */
template <class Status>
void cuvet_check(Status status, const char* what, const char* file, int line) {
  cuvet_stop_unless_zero(status, "see that library's header", what, file, line);
}
#ifndef checkCudaErrors
#define checkCudaErrors(call) cuvet_check((call), #call, __FILE__, __LINE__)
#endif
#define getLastCudaError(what) cuvet_check(cudaGetLastError(), what, __FILE__, __LINE__)
#define DEVICE_RESET cudaDeviceReset();
#define gpuDeviceInit cuvet_use_device
#define gpuGetMaxGflopsDeviceId cuvet_fastest_device
#define findCudaDevice(argc, argv) cuvet_choose_device(argc, argv, cuvet_fastest_device())
#define checkCudaCapabilities cuvet_has_capability
#define _ConvertSMVer2Cores cuvet_cores

inline bool checkCmdLineFlag(int argc, const char* const* argv, const char* name) {
  return cuvet_option(argc, argv, name) != 0;
}
inline int getCmdLineArgumentInt(int argc, const char* const* argv, const char* name) {
  return checkCmdLineFlag(argc, argv, name) ? atoi(cuvet_option(argc, argv, name)) : 0;
}
inline float getCmdLineArgumentFloat(int argc, const char* const* argv, const char* name) {
  return checkCmdLineFlag(argc, argv, name) ? float(atof(cuvet_option(argc, argv, name))) : 0;
}
inline bool getCmdLineArgumentString(int argc, const char* const* argv, const char* name, char** value) {
  return (*value = const_cast<char*>(cuvet_option(argc, argv, name))) != 0;
}

class StopWatchInterface : public cuvet::Timer {};
inline bool sdkCreateTimer(StopWatchInterface** timer) { return (*timer = new StopWatchInterface) != 0; }
inline bool sdkDeleteTimer(StopWatchInterface** timer) { return delete *timer, *timer = 0, true; }
inline bool sdkStartTimer(StopWatchInterface** timer) { return *timer ? ((*timer)->start(), true) : true; }
inline bool sdkStopTimer(StopWatchInterface** timer) { return *timer ? ((*timer)->stop(), true) : true; }
inline bool sdkResetTimer(StopWatchInterface** timer) { return *timer ? ((*timer)->reset(), true) : true; }
inline float sdkGetTimerValue(StopWatchInterface** timer) { return *timer ? (*timer)->getTime() : 0; }
inline float sdkGetAverageTimerValue(StopWatchInterface** timer) { return *timer ? (*timer)->getAverageTime() : 0; }

template <class Value, class Tolerance>
bool compareData(const Value* expected, const Value* found, unsigned values, Tolerance tolerance, float share) {
  return cuvet::agree(expected, found, values, float(tolerance), share);
}
#define compareDataAsFloatThreshold cuvet::agree_roughly
#define sdkCompareL2fe cuvet::agree_in_norm
#define sdkComparePPM cuvet::images_agree
#define sdkFindFilePath cuvet::find_file
#define sdkReadFile cuvet::read_numbers
#define sdkWriteFile cuvet::write_numbers

template <class Value>
bool sdkLoadPGM(const char* path, Value** pixels, unsigned* columns, unsigned* rows) {
  return cuvet::load_image<false>(path, pixels, columns, rows);
}
template <class Value>
bool sdkSavePGM(const char* path, const Value* pixels, unsigned columns, unsigned rows) {
  return cuvet::save_image<1>(path, pixels, columns, rows);
}
#define sdkLoadPPM4 cuvet::load_image<true>
#define sdkLoadPPM4ub cuvet::load_image<true>
#define sdkSavePPM4ub cuvet::save_image<4>
#endif
