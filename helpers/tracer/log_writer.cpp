#include "log_writer.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>

namespace cuvet::tracer {
namespace {

using trace_log::LogHeader;
using trace_log::RecordHeader;

constexpr size_t k_max_record_size = trace_log::k_log_size / 4;
constexpr size_t k_max_collisions = 256;

char* log_base = nullptr;

LogHeader& get_log_header() { return *reinterpret_cast<LogHeader*>(log_base); }
RecordHeader* get_record(uint64_t offset) { return reinterpret_cast<RecordHeader*>(log_base + offset); }
uint64_t advance_clock() { return ++std::atomic_ref(get_log_header().logical_clock); }

uint64_t compute_fnv_hash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

// Returns the offset of the new record, or 0 if the log is full.
uint32_t store_record(uint64_t hash, std::string_view payload) {
  const size_t size =
      (sizeof(RecordHeader) + payload.size() + alignof(RecordHeader) - 1) & ~(alignof(RecordHeader) - 1);
  const uint64_t offset = sizeof(LogHeader) + std::atomic_ref(get_log_header().used_bytes).fetch_add(size);
  if (offset + size > trace_log::k_log_size) {
    return 0;
  }
  const uint64_t timestamp = advance_clock();
  *get_record(offset) = {hash, timestamp, timestamp, 1, payload.size()};
  std::memcpy(get_record(offset) + 1, payload.data(), payload.size());
  return static_cast<uint32_t>(offset);
}

// The buffer is too large for a thread's stack.
char* map_record_buffer() {
  void* mapping =
      mmap(nullptr, k_max_record_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    return nullptr;
  }
  madvise(mapping, k_max_record_size, MADV_NOHUGEPAGE);
  return static_cast<char*>(mapping);
}

} // namespace

bool open_log(const char* path) {
  const int descriptor = open(path, O_RDWR | O_CLOEXEC);
  void* mapping =
      mmap(nullptr, trace_log::k_log_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, trace_log::k_log_offset);
  close(descriptor);
  log_base = static_cast<char*>(mapping);
  return mapping != MAP_FAILED;
}

void increment_record_count(RecordHeader& record) {
  ++std::atomic_ref(record.event_count);
  std::atomic_ref(record.last_timestamp) = advance_clock();
}

void increment_lost_count() { ++std::atomic_ref(get_log_header().lost_event_count); }

RecordBuilder::RecordBuilder(std::string_view kind) : m_buffer(map_record_buffer()) { add_field(fields::k_kind, kind); }

RecordBuilder::~RecordBuilder() {
  if (m_buffer != nullptr) {
    munmap(m_buffer, k_max_record_size);
  }
}

void RecordBuilder::append_bytes(const void* data, size_t size) {
  std::memcpy(m_buffer + m_size, data, size);
  m_size += size;
}

RecordBuilder& RecordBuilder::add_field(std::string_view name, std::string_view value) {
  const auto length = static_cast<uint32_t>(value.size());
  if (m_buffer != nullptr && value.size() < k_max_record_size &&
      m_size + name.size() + 1 + sizeof length + value.size() <= k_max_record_size) {
    append_bytes(name.data(), name.size());
    append_bytes("", 1);
    append_bytes(&length, sizeof length);
    append_bytes(value.data(), value.size());
  }
  return *this;
}

RecordBuilder& RecordBuilder::add_field(std::string_view name, uint64_t number) {
  std::array<char, 20> digits{};
  return add_field(name, {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

RecordBuilder& RecordBuilder::begin_details() {
  m_identity_size = m_size;
  return *this;
}

RecordHeader* RecordBuilder::commit() {
  const uint64_t hash = compute_fnv_hash({m_buffer, std::min(m_size, m_identity_size)});
  uint32_t new_offset = 0;
  for (size_t collision_count = 0; m_buffer != nullptr && collision_count < k_max_collisions; ++collision_count) {
    const std::atomic_ref slot(
        get_log_header().record_offsets[(hash + collision_count) % get_log_header().record_offsets.size()]);
    uint32_t existing_offset = slot;
    if (existing_offset == 0) {
      if (new_offset == 0) {
        new_offset = store_record(hash, {m_buffer, m_size});
      }
      if (new_offset == 0) {
        break;
      }
      if (slot.compare_exchange_strong(existing_offset, new_offset)) {
        return get_record(new_offset);
      }
    }
    if (get_record(existing_offset)->hash == hash) {
      increment_record_count(*get_record(existing_offset));
      return get_record(existing_offset);
    }
  }
  increment_lost_count();
  return nullptr;
}

} // namespace cuvet::tracer
