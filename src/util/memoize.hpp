#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace cuvet {

/// A value that is computed once, on first use. Thread-safe.
template <typename Value>
class Lazy {
public:
  template <typename Compute>
  const Value& get(Compute compute) {
    const std::lock_guard lock(m_mutex);
    if (!m_value) {
      m_value.emplace(compute());
    }
    return *m_value;
  }

private:
  std::mutex m_mutex;
  std::optional<Value> m_value;
};

/// One Lazy per key. References stay valid for the lifetime of the map, and different keys are computed concurrently.
template <typename Key, typename Value>
class MemoizedMap {
public:
  template <typename Compute>
  const Value& get(const Key& key, Compute compute) {
    std::unique_lock lock(m_mutex);
    Lazy<Value>& entry = m_entries[key];
    lock.unlock();
    return entry.get(compute);
  }

private:
  std::mutex m_mutex;
  std::map<Key, Lazy<Value>> m_entries;
};

} // namespace cuvet
