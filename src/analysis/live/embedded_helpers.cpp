#include "analysis/live/embedded_helpers.hpp"

// Defines name_start and name_end around the contents of `file`.
#define CUVET_EMBED_FILE(name, file)                                                                                   \
  __asm__(".pushsection .rodata." #name ", \"a\"\n" #name "_start: .incbin \"" file "\"\n" #name                       \
          "_end:\n.popsection");                                                                                       \
  extern "C" [[gnu::visibility("hidden")]] const char name##_start[], name##_end[]

CUVET_EMBED_FILE(cuvet_tracer, "tracer");
CUVET_EMBED_FILE(cuvet_driver_probe, "driver-probe");
CUVET_EMBED_FILE(cuvet_runtime_probe, "runtime-probe");
CUVET_EMBED_FILE(cuvet_runtime_probe_32, "runtime-probe-32");

namespace cuvet {

std::string_view get_tracer_binary() { return {cuvet_tracer_start, cuvet_tracer_end}; }
std::string_view get_driver_probe_binary() { return {cuvet_driver_probe_start, cuvet_driver_probe_end}; }

std::string_view get_runtime_probe_binary(int bitness) {
  if (bitness == 32) {
    return {cuvet_runtime_probe_32_start, cuvet_runtime_probe_32_end};
  }
  return {cuvet_runtime_probe_start, cuvet_runtime_probe_end};
}

} // namespace cuvet
