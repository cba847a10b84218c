// The libFuzzer entry point. The environment variable CUVET_READER selects one of the fuzz targets in readers.cpp.

#include "readers.hpp"

#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace {

const cuvet::fuzz::FuzzTarget& get_selected_target() {
  const char* value = std::getenv("CUVET_READER");
  const std::string name = value != nullptr ? value : "";
  for (const cuvet::fuzz::FuzzTarget& target : cuvet::fuzz::get_fuzz_targets()) {
    if (target.name == name) {
      return target;
    }
  }
  throw std::invalid_argument("CUVET_READER='" + name + "' is not the name of a fuzz target");
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const cuvet::fuzz::FuzzTarget k_target = get_selected_target();
  k_target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
