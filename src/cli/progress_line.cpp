#include "cli/progress_line.hpp"

#include "util/format.hpp"
#include "util/os/process.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

namespace cuvet {

// Redraws on a timer, because the observer may not be called for seconds while one large file is read.
void ProgressLine::render_until_stopped(const std::stop_token& stop) const {
  constexpr std::chrono::milliseconds k_interval(250);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stop_condition;
  int tick_count = 0;
  while (!stop_condition.wait_for(lock, stop, k_interval, [&] { return stop.stop_requested(); })) {
    ++tick_count;
    const std::chrono::duration<double> elapsed = k_interval * tick_count;
    std::fputs(format("\rreading: {} of {} MB, {:.0f} s", m_processed_bytes / 1'000'000, m_total_bytes / 1'000'000,
                      elapsed.count())
                   .c_str(),
               stderr);
  }
  if (tick_count != 0) {
    std::fputs(format("\r{:48}\r", "").c_str(), stderr);
  }
}

ProgressObserver ProgressLine::make_observer() {
  if (!get_terminal_width(StandardStream::error)) {
    return {};
  }
  m_render_thread = std::jthread([this](const std::stop_token& stop) { render_until_stopped(stop); });
  return [this](uint64_t processed_bytes, uint64_t total_bytes) {
    m_processed_bytes = processed_bytes;
    m_total_bytes = total_bytes;
  };
}

} // namespace cuvet
