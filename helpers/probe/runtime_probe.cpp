// Usage: runtime-probe LIBCUDART. Built as both a 32-bit and a 64-bit program.

#include "probed_library.hpp"

int main(int argc, char** argv) {
  using namespace cuvet::probing;
  ProbedLibrary runtime;
  if (argc != 2 || !runtime.open(argv[1])) {
    return 0;
  }
  const auto run_query_step = [&](const char* step_name, const char* function_name) {
    runtime.run_step(step_name, [&] {
      if (int value = 0; runtime.call(function_name, &value)) {
        print_protocol_line(keywords::k_fact, "%s %d", step_name, value);
      }
    });
  };
  run_query_step(steps::k_driver_version, "cudaDriverGetVersion");
  run_query_step(steps::k_runtime_version, "cudaRuntimeGetVersion");
  run_query_step(steps::k_device_count, "cudaGetDeviceCount");
}
