// Everything here runs in a signal handler, so it allocates nothing and makes only async-signal-safe calls.

#include "util/os/mapping_errors.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <string_view>

namespace cuvet {
namespace {

using MapsLine = std::array<char, 4352>;

// A line of /proc/self/maps is "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
bool contains_address(std::string_view maps_line, uintptr_t address) {
  uintptr_t start = 0;
  uintptr_t end = 0;
  const char* separator = std::from_chars(maps_line.begin(), maps_line.end(), start, 16).ptr;
  if (separator != maps_line.end()) {
    std::from_chars(separator + 1, maps_line.end(), end, 16);
  }
  return start <= address && address < end;
}

// Returns a view into `line`, which is empty if the path is not known.
std::string_view find_mapped_path(uintptr_t address, MapsLine& line) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  size_t length = 0;
  char character = 0;
  while (read(maps, &character, 1) == 1) {
    if (character != '\n') {
      // The path is printed, so it must contain no control sequence.
      line[length] = character >= ' ' && character <= '~' ? character : '?';
      length = std::min(length + 1, line.size() - 1);
      continue;
    }
    const std::string_view text(line.data(), length);
    if (contains_address(text, address)) {
      return text.substr(std::min(text.find('/'), text.size()));
    }
    length = 0;
  }
  return {};
}

void write_to_stderr(std::string_view text) {
  [[maybe_unused]] const ssize_t written_size = write(STDERR_FILENO, text.data(), text.size());
}

void handle_bus_error(int signal_number, siginfo_t* info, void* /*context*/) {
  if (info->si_code != BUS_ADRERR) {
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    return;
  }
  // Several threads can read the same file. The first one reports it and ends the process.
  static std::atomic_flag is_reporting;
  while (is_reporting.test_and_set()) {
    pause();
  }
  static MapsLine line;
  const std::string_view path = find_mapped_path(reinterpret_cast<uintptr_t>(info->si_addr), line);
  write_to_stderr("cuvet: cannot read ");
  write_to_stderr(path.empty() ? "an input file" : path);
  write_to_stderr(": it was truncated, or its device failed, while it was being read\n");
  _exit(2);
}

} // namespace

void exit_on_mapped_file_error() {
  struct sigaction action{};
  action.sa_sigaction = handle_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

} // namespace cuvet
