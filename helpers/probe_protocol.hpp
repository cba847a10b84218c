#pragma once

// The protocol between cuvet and its probes. A probe prints lines of the form "@KEYWORD ARGUMENTS" to stdout; any other
// line is output of the GPU or the driver. It announces each step before running it, so that a hang or a crash can be
// attributed to that step.
//
// The 32-bit probe includes this file and may be built without C++ headers.

namespace cuvet::probing {

constexpr char k_line_prefix = '@';

namespace keywords {

/// NAME: starts a step.
constexpr const char* k_step = "step";
/// NAME VALUE.
constexpr const char* k_fact = "fact";

// Each of the following ends a step.
constexpr const char* k_passed = "passed";
/// FUNCTION STATUS.
constexpr const char* k_failed = "failed";
/// MESSAGE.
constexpr const char* k_wrong_result = "wrong";
/// MESSAGE, from dlerror.
constexpr const char* k_load_error = "unloadable";
/// FUNCTION.
constexpr const char* k_missing_function = "lacks";
/// MESSAGE.
constexpr const char* k_skipped = "skipped";

} // namespace keywords

/// The second argument of the driver probe.
namespace modes {

constexpr const char* k_gpu = "gpu";
constexpr const char* k_peers = "peers";
constexpr const char* k_load = "load";

} // namespace modes

/// The steps that cuvet treats specially. Step names appear in the JSON output, so they must not change.
namespace steps {

constexpr const char* k_open = "open";
constexpr const char* k_initialize = "initialise";
constexpr const char* k_context = "context";
constexpr const char* k_compile = "compile";
constexpr const char* k_printf = "printf";
constexpr const char* k_load = "load";

// Each step of the runtime probe reports its value as a fact of the same name.
constexpr const char* k_driver_version = "driver";
constexpr const char* k_runtime_version = "runtime";
constexpr const char* k_device_count = "devices";

// cuvet adds these for a probe that fails before its first step, or after its last.
constexpr const char* k_start = "start";
constexpr const char* k_exit = "exit";

} // namespace steps

/// The driver probe also reports each device attribute, with its CUdevice_attribute number as the name.
namespace facts {

constexpr const char* k_library_path = "path";
constexpr const char* k_cuda_version = "cuda";
constexpr const char* k_gpu_count = "gpus";
constexpr const char* k_gpu_name = "name";
constexpr const char* k_memory_size = "memory";

} // namespace facts

} // namespace cuvet::probing
