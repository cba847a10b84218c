#pragma once

#include "cuvet/report.hpp"

#include <atomic>
#include <thread>

namespace cuvet {

/// Shows a scan's progress on standard error, if that is a terminal. The destructor erases the line.
class ProgressLine {
public:
  ProgressObserver make_observer();

private:
  void render_until_stopped(const std::stop_token& stop) const;

  std::atomic<uint64_t> m_processed_bytes = 0;
  std::atomic<uint64_t> m_total_bytes = 0;
  std::jthread m_render_thread;
};

} // namespace cuvet
