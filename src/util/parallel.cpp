#include "util/parallel.hpp"

#include "util/os/system_info.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace cuvet {

void run_in_parallel(size_t iteration_count, const std::function<void(size_t)>& body) {
  thread_local bool is_in_parallel_loop = false;
  const bool is_nested = is_in_parallel_loop;
  const size_t thread_count = is_nested || iteration_count < 2 ? 1 : std::min(iteration_count, count_available_cpus());

  std::atomic<size_t> next_index = 0;
  std::atomic_flag has_failed;
  std::exception_ptr first_exception;
  const auto run_worker = [&] {
    is_in_parallel_loop = is_nested || thread_count > 1;
    try {
      for (size_t i = next_index++; i < iteration_count; i = next_index++) {
        body(i);
      }
    } catch (...) {
      next_index = iteration_count;
      if (!has_failed.test_and_set()) {
        first_exception = std::current_exception();
      }
    }
    is_in_parallel_loop = is_nested;
  };

  std::vector<std::jthread> threads;
  while (threads.size() + 1 < thread_count) {
    try {
      threads.emplace_back(run_worker);
    } catch (const std::system_error&) {
      break; // Login nodes limit the thread count; continue with the threads that started.
    }
  }
  run_worker();
  threads.clear();
  if (first_exception) {
    std::rethrow_exception(first_exception);
  }
}

} // namespace cuvet
