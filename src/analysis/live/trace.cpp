#include "analysis/live/trace.hpp"

#include "cuda/library.hpp"
#include "helpers/log_format.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace cuvet {
namespace {

namespace fields = trace_log::fields;
namespace kinds = trace_log::kinds;

class TraceRecord {
public:
  /// Throws Error if the record extends past the end of `log`.
  TraceRecord(Bytes log, uint64_t offset) : header(log.read<trace_log::RecordHeader>(offset)) {
    Bytes remaining = log.slice(offset + sizeof header, header.payload_size);
    while (!remaining.empty()) {
      const std::string_view name = remaining.read_c_string(0);
      const uint64_t length_offset = name.size() + 1;
      const uint64_t value_offset = length_offset + sizeof(uint32_t);
      const Bytes value = remaining.slice(value_offset, remaining.read_u32(length_offset));
      m_fields.emplace_back(name, value.to_string_view());
      remaining = remaining.slice_from(value_offset + value.size());
    }
  }

  std::vector<std::string> collect_values(std::string_view name) const {
    std::vector<std::string> values;
    for (const auto& [field_name, value] : m_fields) {
      if (field_name == name) {
        values.emplace_back(value);
      }
    }
    return values;
  }
  std::string get_text(std::string_view name) const {
    const auto* field = find_first(m_fields, [&](const auto& entry) { return entry.first == name; });
    return std::string(field != nullptr ? field->second : "");
  }
  std::optional<uint64_t> find_number(std::string_view name) const { return parse_number(get_text(name)); }

  trace_log::RecordHeader header;

private:
  std::vector<std::pair<std::string_view, std::string_view>> m_fields;
};

TraceEventKind parse_event_kind(std::string_view text) {
  constexpr auto k_event_kinds = std::to_array<std::pair<std::string_view, TraceEventKind>>({
      {kinds::k_call, TraceEventKind::call},
      {kinds::k_libcuda_search, TraceEventKind::libcuda_search},
      {kinds::k_allocation_retried, TraceEventKind::allocation_retried},
      {kinds::k_smaller_allocation, TraceEventKind::smaller_allocation},
      {kinds::k_module_loaded, TraceEventKind::module_loaded},
  });
  for (const auto& [name, kind] : k_event_kinds) {
    if (name == text) {
      return kind;
    }
  }
  return TraceEventKind::unknown;
}

std::string resolve_traced_path(const ProcessState& process, const std::string& path) {
  // In ld.so's link map, the name of the main program is empty.
  if (path.empty()) {
    return process.program_path;
  }
  return path.starts_with('/') ? path : join_path(process.working_directory, path);
}

ProcessState parse_process_state(const TraceRecord& record) {
  ProcessState state{.pid = record.find_number(fields::k_pid).value_or(0),
                     .timestamp = record.header.first_timestamp,
                     .program_path = record.get_text(fields::k_program),
                     .working_directory = record.get_text(fields::k_directory)};
  for (const std::string& path : record.collect_values(fields::k_library)) {
    if (contains(path, "/")) {
      state.loaded_libraries.push_back(resolve_traced_path(state, path));
    }
  }
  for (const std::string& assignment : record.collect_values(fields::k_variable)) {
    state.environment.emplace(assignment.substr(0, assignment.find('=')), get_text_after(assignment, "="));
  }
  return state;
}

void parse_event_locations(const TraceRecord& record, const ProcessState& process, TraceEvent& event) {
  const std::vector<std::string> paths = record.collect_values(fields::k_frame_file);
  const std::vector<std::string> addresses = record.collect_values(fields::k_frame_address);
  for (size_t i = 0; i < std::min(paths.size(), addresses.size()); ++i) {
    event.stack.push_back({resolve_traced_path(process, paths[i]), parse_number(addresses[i]).value_or(0)});
  }
  if (event.kind == TraceEventKind::libcuda_search || event.stack.empty()) {
    event.origin_path = resolve_traced_path(process, record.get_text(fields::k_requester));
  } else {
    event.origin_path = event.stack[0].path;
  }
  if (const auto address = record.find_number(fields::k_stub_address)) {
    event.host_stub_location = {resolve_traced_path(process, record.get_text(fields::k_stub_file)), *address};
  }
  // An empty value means the main program, which differs from an absent field.
  if (const std::vector<std::string> image_paths = record.collect_values(fields::k_image_file); !image_paths.empty()) {
    event.image_path = resolve_traced_path(process, image_paths.back());
  }
}

TraceEvent parse_trace_event(const TraceRecord& record, const ProcessState& process) {
  const std::string function_name = record.get_text(fields::k_function);
  TraceEvent event{.kind = parse_event_kind(record.get_text(fields::k_kind)),
                   .first_timestamp = record.header.first_timestamp,
                   .last_timestamp = record.header.last_timestamp,
                   .occurrence_count = record.header.event_count,
                   .pid = process.pid,
                   .api_function = function_name.substr(0, function_name.find('_')),
                   .status = static_cast<uint16_t>(record.find_number(fields::k_status).value_or(0)),
                   .kernel_symbol = record.get_text(fields::k_kernel),
                   .recent_launches = record.collect_values(fields::k_launch),
                   .allocation_size = record.find_number(fields::k_allocation_size),
                   .image_bytes = record.get_text(fields::k_image),
                   .driver_log = record.get_text(fields::k_driver_log),
                   .is_forked_after_init = !record.get_text(fields::k_forked).empty()};
  parse_event_locations(record, process, event);
  for (const std::string& dimension : record.collect_values(fields::k_dimension)) {
    event.launch_dimensions.push_back(parse_number(dimension).value_or(0));
  }
  if (const auto arch = Arch::parse(record.get_text(fields::k_arch))) {
    event.driver.gpu = {record.get_text(fields::k_gpu_name), arch};
  }
  if (const auto encoded_version = record.find_number(fields::k_cuda_version)) {
    event.driver.cuda_version = Version::decode_cuda_version(static_cast<uint16_t>(*encoded_version));
  }
  return event;
}

std::pair<uint64_t, uint64_t> get_process_state_key(const ProcessState& state) { return {state.pid, state.timestamp}; }

} // namespace

const ProcessState* Trace::find_process_state(uint64_t pid, uint64_t timestamp) const {
  const auto next = std::ranges::upper_bound(process_states, std::pair(pid, timestamp), {}, get_process_state_key);
  if (next == process_states.begin() || std::prev(next)->pid != pid) {
    return nullptr;
  }
  return &*std::prev(next);
}

Trace parse_trace(Bytes log) {
  using trace_log::LogHeader;
  Trace trace{.is_incomplete = log.read_u64(offsetof(LogHeader, lost_event_count)) != 0};
  std::map<uint64_t, TraceRecord> event_records;
  // Limits the total size of the records. In a corrupt log, every slot could point to one huge record.
  uint64_t size_budget = log.size();
  for (size_t slot = offsetof(LogHeader, record_offsets); slot < sizeof(LogHeader); slot += sizeof(uint32_t)) {
    const uint32_t record_offset = log.read_u32(slot);
    if (record_offset == 0) {
      continue;
    }
    try {
      const TraceRecord record(log.slice(0, std::min(log.size(), record_offset + size_budget)), record_offset);
      size_budget -= record.header.payload_size;
      const std::string kind = record.get_text(fields::k_kind);
      if (kind == kinds::k_process_state) {
        trace.process_states.push_back(parse_process_state(record));
      } else if (kind == kinds::k_exec) {
        trace.exec_records.push_back({record.get_text(fields::k_program), record.get_text(fields::k_directory)});
      } else if (kind == kinds::k_tracer_loaded || kind == kinds::k_exec_failed) {
        trace.traced_or_failed_programs.push_back(record.get_text(fields::k_program));
      } else {
        event_records.emplace(record.header.first_timestamp, record);
      }
    } catch (const Error&) {
      trace.is_incomplete = true;
      break;
    }
  }
  std::ranges::sort(trace.process_states, {}, get_process_state_key);
  for (const auto& [timestamp, record] : event_records) {
    const uint64_t pid = record.find_number(fields::k_pid).value_or(0);
    if (const ProcessState* process = trace.find_process_state(pid, timestamp)) {
      trace.events.push_back(parse_trace_event(record, *process));
    } else {
      trace.is_incomplete = true;
    }
  }
  return trace;
}

bool is_libcudart_path(const std::string& path) { return get_library_stem(path) == "libcudart"; }

} // namespace cuvet
