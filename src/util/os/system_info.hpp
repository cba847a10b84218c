#pragma once

#include <cstddef>
#include <string>

namespace cuvet {

/// As `uname -s` prints it.
std::string get_kernel_name();
/// As `uname -m` prints it.
std::string get_cpu_architecture();
/// The number of CPUs that this process may run on, which a batch scheduler may restrict. At least 1.
size_t count_available_cpus();

} // namespace cuvet
