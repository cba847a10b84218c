// A mapping is a PROT_NONE reservation. The SIGSEGV handler reads the faulting chunk into separate pages, and moves
// them into the reservation with one mremap, so that no thread sees a partial chunk. userfaultfd would need no handler,
// but containers and many clusters disable it.
//
// The handler allocates and locks. That is safe because the signal is synchronous: it interrupts only code that reads
// the mapping, which neither the allocator nor this file does.

#include "util/os/demand_paging.hpp"

#include "util/error.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <system_error>

#if defined(__SANITIZE_THREAD__)
#define CUVET_EAGER_PAGING
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define CUVET_EAGER_PAGING
#endif
#endif

namespace cuvet {
namespace {

// These sanitizers do not track mremap, and report allocations in a signal handler.
#ifdef CUVET_EAGER_PAGING
constexpr bool k_can_handle_faults = false;
#else
constexpr bool k_can_handle_faults = true;
#endif

// The largest page size of a supported system.
constexpr size_t k_min_chunk_size = size_t{64} << 10;
// At most 1,536 chunks, which split the reservations into about 3,000 areas. vm.max_map_count is 65,530 by default.
constexpr size_t k_max_resident_size = size_t{96} << 20;
constexpr int k_reservation_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct PagedRegion {
  std::shared_ptr<const PageSource> source;
  char* start = nullptr;
  size_t content_size = 0;
  size_t chunk_size = 0;

  size_t get_reserved_size() const { return (content_size + chunk_size - 1) / chunk_size * chunk_size; }
};

class Pager {
public:
  /// Never destroyed, because a mapping may outlive static objects.
  static Pager& get_instance() {
    static auto* const s_pager = new Pager();
    return *s_pager;
  }

  void add_region(const PagedRegion& region) {
    const std::lock_guard lock(m_mutex);
    if (m_regions.empty()) {
      install_handler();
    }
    m_regions[region.start] = region;
  }

  void remove_region(const PagedRegion& region) {
    const std::lock_guard lock(m_mutex);
    const char* end = region.start + region.get_reserved_size();
    m_resident_size -= region.chunk_size * std::erase_if(m_eviction_queue, [&](const char* chunk) {
                         return !std::less<>()(chunk, region.start) && std::less<>()(chunk, end);
                       });
    m_resident_chunks.erase(m_resident_chunks.lower_bound(region.start), m_resident_chunks.lower_bound(end));
    m_regions.erase(region.start);
    munmap(region.start, region.get_reserved_size());
    if (m_regions.empty()) {
      restore_handler();
    }
  }

private:
  void install_handler() {
    struct sigaction action{};
    action.sa_sigaction = handle_signal;
    // SA_NODEFER: a source may itself read a demand-paged mapping.
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, &m_previous_action);
  }
  void restore_handler() const { sigaction(SIGSEGV, &m_previous_action, nullptr); }

  static void handle_signal(int signal_number, siginfo_t* info, void* context) {
    const int saved_errno = errno;
    Pager& pager = get_instance();
    if (info->si_code != SEGV_ACCERR || !pager.try_resolve_fault(static_cast<const char*>(info->si_addr))) {
      pager.forward_signal(signal_number, info, context);
    }
    errno = saved_errno;
  }

  void forward_signal(int signal_number, siginfo_t* info, void* context) const {
    if (m_previous_action.sa_handler == SIG_DFL || m_previous_action.sa_handler == SIG_IGN) {
      static_cast<void>(std::signal(signal_number, SIG_DFL));
      static_cast<void>(std::raise(signal_number));
    } else if ((m_previous_action.sa_flags & SA_SIGINFO) != 0) {
      m_previous_action.sa_sigaction(signal_number, info, context);
    } else {
      m_previous_action.sa_handler(signal_number);
    }
  }

  /// Requires `m_mutex`.
  const PagedRegion* find_region(const char* address) const {
    const auto next = m_regions.upper_bound(address);
    if (next == m_regions.begin()) {
      return nullptr;
    }
    const PagedRegion& region = std::prev(next)->second;
    return std::less<>()(address, region.start + region.get_reserved_size()) ? &region : nullptr;
  }

  bool try_resolve_fault(const char* address) {
    std::unique_lock lock(m_mutex);
    // The faulting thread shares ownership of the mapping, so `region` stays valid without the lock.
    const PagedRegion* region = find_region(address);
    lock.unlock();
    if (region == nullptr) {
      return false;
    }
    try {
      load_chunk(*region, static_cast<size_t>(address - region->start) / region->chunk_size * region->chunk_size);
      return true;
    } catch (const std::exception& error) {
      region->source->record_failure(error.what());
      return mprotect(region->start, region->get_reserved_size(), PROT_READ) == 0;
    }
  }

  void load_chunk(const PagedRegion& region, size_t offset) {
    const size_t size = region.chunk_size;
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED) {
      throw Error("cannot allocate {} bytes: {}", size, std::generic_category().message(errno));
    }
    const auto unmap_pages = [size](void* address) { munmap(address, size); };
    std::unique_ptr<void, decltype(unmap_pages)> owner(pages, unmap_pages);
    region.source->read_range(offset, {static_cast<char*>(pages), std::min(size, region.content_size - offset)});

    char* chunk = region.start + offset;
    const std::lock_guard lock(m_mutex);
    if (m_resident_chunks.contains(chunk)) {
      return;
    }
    while (m_resident_size + size > k_max_resident_size && !m_eviction_queue.empty()) {
      release_oldest_chunk();
    }
    if (mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, chunk) == MAP_FAILED) {
      throw Error("cannot map {} bytes: {}", size, std::generic_category().message(errno));
    }
    [[maybe_unused]] const void* moved_pages = owner.release();
    m_resident_chunks.insert(chunk);
    m_eviction_queue.push_back(chunk);
    m_resident_size += size;
  }

  /// Requires `m_mutex`. A thread that is reading the chunk faults it in again.
  void release_oldest_chunk() {
    char* chunk = m_eviction_queue.front();
    const size_t size = find_region(chunk)->chunk_size;
    if (mmap(chunk, size, PROT_NONE, k_reservation_flags | MAP_FIXED, -1, 0) == MAP_FAILED) {
      throw Error("cannot release {} bytes: {}", size, std::generic_category().message(errno));
    }
    m_eviction_queue.pop_front();
    m_resident_chunks.erase(chunk);
    m_resident_size -= size;
  }

  std::mutex m_mutex;
  std::map<const char*, PagedRegion> m_regions;
  std::set<const char*> m_resident_chunks;
  std::deque<char*> m_eviction_queue;
  size_t m_resident_size = 0;
  struct sigaction m_previous_action{};
};

// The kernel terminates a thread that faults while it blocks SIGSEGV. Worker threads inherit the caller's mask.
bool is_fault_signal_blocked() {
  sigset_t mask{};
  return pthread_sigmask(SIG_BLOCK, nullptr, &mask) != 0 || sigismember(&mask, SIGSEGV) != 0;
}

} // namespace

MappedFile map_on_demand(std::shared_ptr<const PageSource> source, uint64_t size, size_t chunk_size) {
  PagedRegion region{std::move(source), nullptr, size, std::max(chunk_size, k_min_chunk_size)};
  const bool is_eager = !k_can_handle_faults || is_fault_signal_blocked();
  const size_t reserved_size = region.get_reserved_size();
  void* start = mmap(nullptr, reserved_size, is_eager ? PROT_READ | PROT_WRITE : PROT_NONE, k_reservation_flags, -1, 0);
  if (start == MAP_FAILED) {
    throw Error("cannot reserve {} bytes of address space: {}", size, std::generic_category().message(errno));
  }
  region.start = static_cast<char*>(start);
  MappedFile file{Bytes({region.start, size})};
  if (is_eager) {
    file.owner = std::shared_ptr<void>(start, [reserved_size](void* address) { munmap(address, reserved_size); });
    region.source->read_range(0, {region.start, size});
  } else {
    Pager::get_instance().add_region(region);
    // The deleter's copy keeps the source alive until the pager's lock is released: it may own another mapping.
    file.owner = std::shared_ptr<void>(start, [region](void*) { Pager::get_instance().remove_region(region); });
  }
  return file;
}

} // namespace cuvet
