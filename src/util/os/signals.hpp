#pragma once

#include <string>

namespace cuvet {

/// In lowercase: "segmentation fault".
std::string describe_signal(int signal);

/// True for the signals of an invalid memory access, an illegal instruction and abort().
bool is_crash_signal(int signal);

} // namespace cuvet
