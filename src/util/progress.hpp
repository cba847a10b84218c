#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

namespace cuvet {

/// Counts the bytes that a scan has read. Thread-safe. The total grows as the scan discovers more input.
class ProgressTracker {
public:
  using Observer = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

  explicit ProgressTracker(Observer observer) : m_observer(std::move(observer)) {}

  void add_to_total(uint64_t bytes) { update(0, bytes); }
  void advance(uint64_t bytes) { update(bytes, 0); }

private:
  void update(uint64_t done_bytes, uint64_t total_bytes) {
    if (m_observer) {
      const std::lock_guard lock(m_mutex);
      m_done_bytes += done_bytes;
      m_total_bytes += total_bytes;
      m_observer(m_done_bytes, m_total_bytes);
    }
  }

  Observer m_observer;
  std::mutex m_mutex;
  uint64_t m_done_bytes = 0;
  uint64_t m_total_bytes = 0;
};

} // namespace cuvet
