/* A shim for cutil.h, cutil_inline.h and their library, which CUDA 5 removed.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#ifndef CUVET_CUTIL_H
#define CUVET_CUTIL_H

#if defined(__has_include) && !defined(CUDART_VERSION)
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#endif
#endif
#include "cuvet_sdk.h"

typedef enum CUTBoolean { CUTFalse = 0, CUTTrue = 1 } CUTBoolean;

/* Every check macro evaluates its argument, in debug and release builds. The uppercase ones need no semicolon. */
#define cutilSafeCall(call) CUVET_CHECK(call)
#define cutilSafeCallNoSync(call) CUVET_CHECK(call)
#define cutilSafeThreadSync() CUVET_CHECK(cudaDeviceSynchronize())
#define cutilDrvSafeCall(call) cuvet_stop_unless_zero(call, "driver", #call, __FILE__, __LINE__)
#define cutilDrvSafeCallNoSync(call) cutilDrvSafeCall(call)
#define cutilDrvCtxSync() cutilDrvSafeCall(cuCtxSynchronize())
#define cufftSafeCall(call) cuvet_stop_unless_zero(call, "cuFFT", #call, __FILE__, __LINE__)
#define cutilCondition(holds) cuvet_stop_unless_zero(!(holds), "false", #holds, __FILE__, __LINE__)
#define cutilCheckError(call) cutilCondition(call)
#define cutilSafeMalloc(call) cutilCondition(call)
#define cutilCheckMsg(what) cuvet_check(cudaGetLastError(), what, __FILE__, __LINE__)
#define cutilCheckMsgAndSync(what) (cutilCheckMsg(what), cutilSafeThreadSync())
#define cutilBankChecker(array, index) array[index]
#define cutilDeviceSynchronize cudaDeviceSynchronize
#define cutilDeviceReset cudaDeviceReset
#define cutilDeviceInit(argc, argv) cuvet_choose_device(argc, (const char* const*)(argv), 0)
#define cutilChooseCudaDevice(argc, argv) cuvet_choose_device(argc, (const char* const*)(argv), cuvet_fastest_device())
#define cutilCudaCapabilities(major, minor, ...) cuvet_has_capability(major, minor)
#define cutilExit(argc, argv) exit(EXIT_SUCCESS)
#define cutGetMaxGflopsDeviceId cuvet_fastest_device
#define _ConvertSMVer2Cores cuvet_cores
#define cutFree free

// clang-format off
#define CUDA_SAFE_CALL(call) { cudaError_t cuvet_status = call; cuvet_check(cuvet_status, #call, __FILE__, __LINE__); }
#define CUDA_SAFE_CALL_NO_SYNC(call) CUDA_SAFE_CALL(call)
#define CUDA_SAFE_THREAD_SYNC() { cutilSafeThreadSync(); }
#define CU_SAFE_CALL(call) { cutilDrvSafeCall(call); }
#define CU_SAFE_CALL_NO_SYNC(call) CU_SAFE_CALL(call)
#define CU_SAFE_CTX_SYNC() { cutilDrvCtxSync(); }
#define CUFFT_SAFE_CALL(call) { cufftSafeCall(call); }
#define CUT_SAFE_CALL(call) { cutilCondition(call); }
#define CUT_SAFE_MALLOC(call) { cutilCondition(call); }
#define CUT_CONDITION(holds) { cutilCondition(holds); }
#define CUT_CHECK_ERROR(what) { cutilCheckMsg(what); }
#define CUT_DEVICE_SYNCHRONIZE() cudaDeviceSynchronize();
#define CUT_DEVICE_RESET() cudaDeviceReset();
#define CUT_BANK_CHECKER(array, index) array[index]
#define CUT_EXIT(argc, argv) exit(EXIT_SUCCESS);
#ifdef __cplusplus
/* In the first SDK, this macro took no arguments. */
#define CUT_DEVICE_INIT(...) { cuvet_use_device(cuvet::named_device(__VA_ARGS__)); }
#define CUT_DEVICE_INIT_DRV(device, argc, argv) { CU_SAFE_CALL(cuInit(0)) CU_SAFE_CALL(cuDeviceGet(&(device), cuvet::named_device(argc, argv))) }
#else
#define CUT_DEVICE_INIT(argc, argv) { cutilDeviceInit(argc, argv); }
#endif
// clang-format on

#ifdef __cplusplus
extern "C++" {
namespace cuvet {

inline int named_device(int argc = 0, const char* const* argv = 0) {
  const char* named = cuvet_option(argc, argv, "device");
  return named ? atoi(named) : 0;
}

/* `name` is a 1-based index into `timers`. If it is 0, this creates a timer and sets `name`. */
inline Timer* timer_named(unsigned& name) {
  static Timer** timers;
  static unsigned made;
  if (name == 0) {
    timers = static_cast<Timer**>(realloc(timers, sizeof(Timer*) * (name = ++made)));
    timers[name - 1] = new Timer;
  }
  return name <= made ? timers[name - 1] : 0;
}

inline CUTBoolean tell_timer(unsigned name, void (Timer::*action)()) {
  return name && timer_named(name) ? ((timer_named(name)->*action)(), CUTTrue) : CUTFalse;
}

inline float ask_timer(unsigned name, float (Timer::*question)() const) {
  return name && timer_named(name) ? (timer_named(name)->*question)() : 0;
}

/* Leaves `*value` unchanged if the option is absent. */
template <class Value>
CUTBoolean number_option(int argc, const char* const* argv, const char* name, Value* value) {
  const char* given = cuvet_option(argc, argv, name);
  return given && *given ? (*value = Value(atof(given)), CUTTrue) : CUTFalse;
}

inline CUTBoolean text_option(int argc, const char* const* argv, const char* name, char** value) {
  const char* given = cuvet_option(argc, argv, name);
  *value = given ? strcpy(static_cast<char*>(malloc(strlen(given) + 1)), given) : 0;
  return CUTBoolean(given != 0);
}

} // namespace cuvet
}

#define cutCreateTimer(name) CUTBoolean(cuvet::timer_named(*(name) = 0) != 0)
#define cutDeleteTimer(name) cuvet::tell_timer(name, &cuvet::Timer::reset)
#define cutStartTimer(name) cuvet::tell_timer(name, &cuvet::Timer::start)
#define cutStopTimer(name) cuvet::tell_timer(name, &cuvet::Timer::stop)
#define cutResetTimer(name) cuvet::tell_timer(name, &cuvet::Timer::reset)
#define cutGetTimerValue(name) cuvet::ask_timer(name, &cuvet::Timer::getTime)
#define cutGetAverageTimerValue(name) cuvet::ask_timer(name, &cuvet::Timer::getAverageTime)

#define cutCheckCmdLineFlag(argc, argv, name) CUTBoolean(cuvet_option(argc, argv, name) != 0)
#define cutGetCmdLineArgumenti cuvet::number_option
#define cutGetCmdLineArgumentf cuvet::number_option
#define cutGetCmdLineArgumentstr cuvet::text_option
#define cutFindFilePath cuvet::find_file

#define cutComparef(...) CUTBoolean(cuvet::agree(__VA_ARGS__, 0, 0))
#define cutComparei cutComparef
#define cutCompareub cutComparef
#define cutComparefe(...) CUTBoolean(cuvet::agree(__VA_ARGS__, 0))
#define cutCompareube cutComparefe
#define cutCompareuit(...) CUTBoolean(cuvet::agree(__VA_ARGS__))
#define cutComparefet(...) CUTBoolean(cuvet::agree_roughly(__VA_ARGS__))
#define cutCompareubt cutComparefet
#define cutCompareL2fe(...) CUTBoolean(cuvet::agree_in_norm(__VA_ARGS__))
#define cutComparePPM(...) CUTBoolean(cuvet::images_agree(__VA_ARGS__))

#define cutReadFilef(...) CUTBoolean(cuvet::read_numbers(__VA_ARGS__))
#define cutReadFiled cutReadFilef
#define cutReadFilei cutReadFilef
#define cutReadFileui cutReadFilef
#define cutWriteFilef(...) CUTBoolean(cuvet::write_numbers(__VA_ARGS__))
#define cutWriteFiled cutWriteFilef
#define cutWriteFilei cutWriteFilef
#define cutWriteFileui cutWriteFilef

#define cutLoadPGMub(...) CUTBoolean(cuvet::load_image<false>(__VA_ARGS__))
#define cutLoadPGMf cutLoadPGMub
#define cutLoadPPMub cutLoadPGMub
#define cutLoadPPM4ub(...) CUTBoolean(cuvet::load_image<true>(__VA_ARGS__))
#define cutSavePGMub(...) CUTBoolean(cuvet::save_image<1>(__VA_ARGS__))
#define cutSavePGMf cutSavePGMub
#define cutSavePPMub(...) CUTBoolean(cuvet::save_image<3>(__VA_ARGS__))
#define cutSavePPM4ub(...) CUTBoolean(cuvet::save_image<4>(__VA_ARGS__))
#endif
#endif
