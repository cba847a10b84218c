// Prints why the program cannot run on this machine, instead of "invalid device function" or a wrong result.
#include <cuvet/preflight.hpp>
#include <cuvet/status.hpp>

#include <iostream>

/// Returns the runtime's status.
int saxpy(float a, float x, float* y);

int main() {
  if (const cuvet::Preflight ready = cuvet::preflight(); !ready) {
    std::cerr << ready.message;
    return 1;
  }
  float y = 1;
  if (const int status = saxpy(2, 3, &y); status != 0) {
    std::cerr << cuvet::error_name(status) << ": " << cuvet::error_description(status) << '\n';
    return 1;
  }
  std::cout << y << '\n';
}
