#include "kernel_registry.hpp"

#include <atomic>
#include <cstring>

namespace cuvet::tracer {
namespace {

struct KernelNameSlot {
  std::atomic<Word> handle;
  std::atomic<const char*> name;
};

// These use physical memory only for the pages that are written.
std::array<KernelNameSlot, size_t{1} << 17> kernel_name_slots;
std::array<char, size_t{16} << 20> name_pool;
std::atomic<size_t> name_pool_size = 0;

std::array<std::atomic<Word>, 16> recent_launches;
std::atomic<size_t> launch_count = 0;

// The slot that holds `handle`, or else an empty one. Null after k_max_probe_count collisions.
KernelNameSlot* find_kernel_name_slot(Word handle) {
  constexpr size_t k_max_probe_count = 64;
  for (size_t probe_count = 0; probe_count < k_max_probe_count; ++probe_count) {
    KernelNameSlot& slot =
        kernel_name_slots[((handle * 0x9E3779B97F4A7C15 >> 32) + probe_count) % kernel_name_slots.size()];
    if (slot.handle == handle || slot.handle == 0) {
      return &slot;
    }
  }
  return nullptr;
}

const char* copy_to_name_pool(const char* name) {
  const size_t size = std::strlen(name) + 1;
  const size_t offset = name_pool_size.fetch_add(size);
  return offset + size <= name_pool.size() ? static_cast<const char*>(std::memcpy(&name_pool[offset], name, size))
                                           : nullptr;
}

} // namespace

void set_kernel_name(Word handle, const char* name) {
  // Some programs look up a kernel before every launch.
  if (std::strcmp(get_kernel_name(handle), name) == 0) {
    return;
  }
  while (KernelNameSlot* slot = find_kernel_name_slot(handle)) {
    if (Word existing_handle = 0;
        slot->handle.compare_exchange_strong(existing_handle, handle) || existing_handle == handle) {
      slot->name = copy_to_name_pool(name);
      return;
    }
  }
}

const char* get_kernel_name(Word handle) {
  const KernelNameSlot* slot = find_kernel_name_slot(handle);
  const char* name = slot != nullptr && slot->handle == handle ? slot->name.load() : nullptr;
  return name != nullptr ? name : "";
}

// Two threads may write the same slot and lose a launch. That avoids an atomic read-modify-write on every launch.
void record_launch(Word handle) {
  const size_t count = launch_count.load(std::memory_order_relaxed);
  recent_launches[count % recent_launches.size()].store(handle, std::memory_order_relaxed);
  launch_count.store(count + 1, std::memory_order_relaxed);
}

void add_recent_launches(RecordBuilder& record) {
  const size_t count = launch_count;
  for (size_t age = 1; age <= count && age <= recent_launches.size(); ++age) {
    const Word handle = recent_launches[(count - age) % recent_launches.size()];
    record.add_field(fields::k_launch, handle == k_graph_launch_handle ? "a graph" : get_kernel_name(handle));
  }
}

} // namespace cuvet::tracer
