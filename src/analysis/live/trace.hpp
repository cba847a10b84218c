#pragma once

#include "cuda/gpu.hpp"
#include "util/bytes.hpp"
#include "util/os/process.hpp"
#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// The state of a process at `timestamp`.
struct ProcessState {
  uint64_t pid = 0;
  uint64_t timestamp = 0;
  std::string program_path;
  std::string working_directory;
  /// In load order.
  std::vector<std::string> loaded_libraries;
  /// The variables of ld.so as they were at startup, and those of CUDA as they are at `timestamp`.
  Environment environment;
};

struct StackFrame {
  std::string path;
  uint64_t address = 0;

  bool operator==(const StackFrame&) const = default;
};

/// The driver's CUDA version and the GPU in use, as the driver reports them.
struct ObservedDriver {
  std::optional<GpuModel> gpu;
  std::optional<Version> cuda_version;
};

/// trace_log::kinds in helpers/log_format.hpp describes these. `unknown` occurs only in a corrupt log.
enum class TraceEventKind : uint8_t {
  unknown,
  call,
  libcuda_search,
  allocation_retried,
  smaller_allocation,
  module_loaded,
};

/// All identical events of one process. The timestamps are from a logical clock.
struct TraceEvent {
  TraceEventKind kind = TraceEventKind::unknown;
  uint64_t first_timestamp = 0;
  uint64_t last_timestamp = 0;
  uint64_t occurrence_count = 0;
  uint64_t pid = 0;
  /// Innermost first.
  std::vector<StackFrame> stack;
  /// The file that made the call or requested libcuda.
  std::string origin_path;

  /// Without a suffix such as "_v2".
  std::string api_function;
  int status = 0;
  /// Mangled. A runtime call identifies the kernel by `host_stub_location` instead.
  std::string kernel_symbol;
  std::optional<StackFrame> host_stub_location;
  /// Mangled kernel names, newest first. An unknown name is empty.
  std::vector<std::string> recent_launches;
  /// For a launch: the grid size (x, y, z), the block size (x, y, z) and the bytes of dynamic shared memory.
  std::vector<uint64_t> launch_dimensions;
  std::optional<uint64_t> allocation_size;
  /// The file that contains the device code being loaded. If there is none, `image_bytes` has the code.
  std::string image_path;
  std::string image_bytes;
  /// What the driver has logged since the previous failure.
  std::string driver_log;
  ObservedDriver driver;
  /// The process was forked after its parent called cuInit.
  bool is_forked_after_init = false;

  bool is_runtime_call() const { return api_function.starts_with("cuda"); }
};

struct ExecRecord {
  /// The argument of exec: a path, or a name to search for on PATH.
  std::string name;
  std::string working_directory;
};

/// The parsed log of the tracer. helpers/log_format.hpp describes the format.
struct Trace {
  /// Sorted by `first_timestamp`.
  std::vector<TraceEvent> events;
  /// Sorted by `pid` and `timestamp`.
  std::vector<ProcessState> process_states;
  std::vector<ExecRecord> exec_records;
  /// The exec arguments of the programs that loaded the tracer, and of those for which exec failed.
  std::vector<std::string> traced_or_failed_programs;
  /// The log was full or corrupt.
  bool is_incomplete = false;

  /// The last state of process `pid` up to `timestamp`, or null.
  const ProcessState* find_process_state(uint64_t pid, uint64_t timestamp = UINT64_MAX) const;
};

/// `log` is untrusted, because the traced program may have overwritten it.
Trace parse_trace(Bytes log);

bool is_libcudart_path(const std::string& path);

} // namespace cuvet
