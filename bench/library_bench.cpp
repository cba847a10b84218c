// Times a function of the library in this process, and measures its peak heap.
// Usage: library-bench FUNCTION TARGET [OPERAND...]

#include <cuvet/build.hpp>
#include <cuvet/check.hpp>
#include <cuvet/doctor.hpp>
#include <cuvet/explain.hpp>
#include <cuvet/flags.hpp>
#include <cuvet/inspect.hpp>
#include <cuvet/migrate.hpp>
#include <cuvet/preflight.hpp>
#include <cuvet/probe.hpp>
#include <cuvet/run.hpp>
#include <cuvet/toolkit.hpp>

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <new>
#include <sstream>

namespace {

std::atomic<bool> is_tracking_heap = false;
std::atomic<int64_t> heap_bytes = 0;
std::atomic<int64_t> peak_bytes = 0;

void track_allocation(void* memory, int64_t sign) {
  if (is_tracking_heap) {
    const int64_t delta_bytes = sign * static_cast<int64_t>(malloc_usable_size(memory));
    const int64_t current_bytes = heap_bytes.fetch_add(delta_bytes) + delta_bytes;
    for (int64_t peak = peak_bytes; current_bytes > peak && !peak_bytes.compare_exchange_weak(peak, current_bytes);) {
    }
  }
}

// The returned function calls the API function `name`, and returns its error message or an empty string.
std::function<std::string()> make_benchmark_call(const std::string& name, const std::string& target,
                                                 const std::vector<std::string>& operands) {
  using namespace cuvet;
  const MachineRequest machine_request{.targets = {target}};
  const auto get_error = [](const auto& report) { return report ? "" : report.error(); };
  std::ostringstream log;
  if (name == "explain") {
    log << std::ifstream(operands.at(0)).rdbuf();
  }
  const std::map<std::string, std::function<std::string()>> calls = {
      {"check", [=] { return get_error(check({operands, machine_request})); }},
      {"inspect", [=] { return get_error(inspect({.paths = operands, .kernels = true})); }},
      {"doctor", [=] { return get_error(doctor({{.targets = operands}})); }},
      {"snapshot", [=] { return get_error(snapshot({})); }},
      {"diff", [=] { return get_error(diff({operands.at(0), operands.at(1)})); }},
      {"explain", [=, text = log.str()] { return get_error(explain({text})); }},
      {"build", [=] { return get_error(build({.path = operands.at(0), .on = machine_request})); }},
      {"flags", [=] { return get_error(flags({.on = {.targets = operands}})); }},
      {"toolkit", [=] { return get_error(list_toolkits({operands})); }},
      {"migrate", [=] { return get_error(migrate({operands, "13.0"})); }},
      {"run", [=] { return get_error(run({operands})); }},
      {"probe", [=] { return get_error(probe()); }},
      {"preflight",
       [] {
         preflight();
         return std::string();
       }},
  };
  return calls.at(name);
}

} // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr) {
    throw std::bad_alloc();
  }
  track_allocation(memory, 1);
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  track_allocation(memory, -1);
  std::free(memory);
}

void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }

int main(int argc, char** argv) {
  if (argc < 3) {
    return 2;
  }
  const auto run_benchmark = make_benchmark_call(argv[1], argv[2], {argv + 3, argv + argc});
  is_tracking_heap = true;
  if (const std::string error = run_benchmark(); !error.empty()) {
    std::fprintf(stderr, "%s\n", error.c_str());
    return 2;
  }
  is_tracking_heap = false;

  std::vector<double> seconds(5);
  for (double& elapsed : seconds) {
    const auto start = std::chrono::steady_clock::now();
    run_benchmark();
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  std::printf("%.6f %lld\n", seconds[seconds.size() / 2], static_cast<long long>(peak_bytes));
}
