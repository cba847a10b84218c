#include "util/os/system_info.hpp"

#include <sched.h>
#include <sys/utsname.h>

namespace cuvet {
namespace {

utsname read_utsname() {
  utsname names{};
  uname(&names);
  return names;
}

} // namespace

std::string get_kernel_name() { return read_utsname().sysname; }

std::string get_cpu_architecture() { return read_utsname().machine; }

size_t count_available_cpus() {
  cpu_set_t affinity;
  return sched_getaffinity(0, sizeof(affinity), &affinity) == 0 ? static_cast<size_t>(CPU_COUNT(&affinity)) : 1;
}

} // namespace cuvet
