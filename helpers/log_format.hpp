#pragma once

// The log is stored in the tracer's own file, after its code, and every traced process maps it. It needs no flush and
// no open descriptor, so it survives a crash, and a program that closes all its descriptors.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cuvet::trace_log {

constexpr size_t k_log_offset = size_t{1} << 20;
constexpr size_t k_log_size = size_t{32} << 20;

struct LogHeader {
  /// Incremented once for each event.
  uint64_t logical_clock;
  /// The bytes allocated after this header.
  uint64_t used_bytes;
  /// The events that did not fit.
  uint64_t lost_event_count;
  /// A hash table with linear probing; 0 is an empty slot. A record is complete once its offset is stored here.
  std::array<uint32_t, size_t{1} << 16> record_offsets;
};

/// Represents all identical events. The fields follow it, each as a name, a NUL, a 32-bit length and a value.
struct RecordHeader {
  uint64_t hash;
  uint64_t first_timestamp;
  uint64_t last_timestamp;
  uint64_t event_count;
  uint64_t payload_size;
};

/// The values of fields::k_kind.
namespace kinds {

constexpr std::string_view k_tracer_loaded = "traced";
constexpr std::string_view k_process_state = "process";
constexpr std::string_view k_exec = "exec";
constexpr std::string_view k_exec_failed = "exec_failed";
/// A failed CUDA call, or a successful cuInit or cuDriverGetVersion.
constexpr std::string_view k_call = "call";
constexpr std::string_view k_libcuda_search = "search";
/// After an out-of-memory error, an allocation of at least half the size succeeded.
constexpr std::string_view k_allocation_retried = "retried";
/// After an out-of-memory error, an allocation of less than half the size succeeded.
constexpr std::string_view k_smaller_allocation = "allocated";
/// After a failed module load, another one succeeded.
constexpr std::string_view k_module_loaded = "loaded";

} // namespace kinds

/// A field may repeat. Numbers are in decimal. src/analysis/live/trace.hpp describes the values.
namespace fields {

constexpr std::string_view k_kind = "kind";
constexpr std::string_view k_pid = "pid";
constexpr std::string_view k_program = "program";
constexpr std::string_view k_directory = "cwd";
constexpr std::string_view k_library = "library";
constexpr std::string_view k_variable = "variable";
constexpr std::string_view k_requester = "requester";
constexpr std::string_view k_function = "call";
constexpr std::string_view k_status = "status";
constexpr std::string_view k_frame_file = "file";
constexpr std::string_view k_frame_address = "address";
constexpr std::string_view k_kernel = "symbol";
constexpr std::string_view k_stub_file = "symbol_file";
constexpr std::string_view k_stub_address = "symbol_address";
constexpr std::string_view k_launch = "launch";
constexpr std::string_view k_dimension = "dimension";
constexpr std::string_view k_allocation_size = "bytes";
constexpr std::string_view k_image = "image";
constexpr std::string_view k_image_file = "image_file";
constexpr std::string_view k_image_address = "image_address";
constexpr std::string_view k_driver_log = "log";
constexpr std::string_view k_forked = "forked";
constexpr std::string_view k_gpu_name = "gpu";
constexpr std::string_view k_arch = "arch";
constexpr std::string_view k_cuda_version = "cuda";

} // namespace fields

/// The number of fields::k_dimension values of a launch: 3 for the grid, 3 for the block, 1 for the shared memory.
constexpr size_t k_launch_dimension_count = 7;

} // namespace cuvet::trace_log
