#pragma once

// Any thread may call these functions, even in a child of fork or vfork, so they take no lock and do not call malloc.

#include "helpers/log_format.hpp"

#include <string_view>

namespace cuvet::tracer {

namespace fields = trace_log::fields;
namespace kinds = trace_log::kinds;

bool open_log(const char* path);
void increment_record_count(trace_log::RecordHeader& record);
void increment_lost_count();

/// Builds one record in a private buffer. commit() adds it to the log, or counts it if an identical one exists.
class RecordBuilder {
public:
  explicit RecordBuilder(std::string_view kind);
  RecordBuilder(const RecordBuilder&) = delete;
  RecordBuilder& operator=(const RecordBuilder&) = delete;
  ~RecordBuilder();

  RecordBuilder& add_field(std::string_view name, std::string_view value);
  RecordBuilder& add_field(std::string_view name, uint64_t number);
  /// Later fields are excluded from the hash, so they are stored only for the first of identical events.
  RecordBuilder& begin_details();
  /// Null if the log is full.
  trace_log::RecordHeader* commit();

private:
  void append_bytes(const void* data, size_t size);

  char* m_buffer;
  size_t m_size = 0;
  size_t m_identity_size = SIZE_MAX;
};

} // namespace cuvet::tracer
