#include "util/os/signals.hpp"

#include "util/strings.hpp"

#include <csignal>
#include <cstring>

namespace cuvet {

std::string describe_signal(int signal) { return to_lowercase(strsignal(signal)); }

bool is_crash_signal(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL;
}

} // namespace cuvet
