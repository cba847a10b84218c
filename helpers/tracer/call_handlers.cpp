// A successful call costs a few stores. Details are collected only for a failed call, and cuvet decides later whether
// its status was expected.

#include "call_handlers.hpp"

#include "helpers/driver_api.hpp"
#include "kernel_registry.hpp"
#include "process_tracking.hpp"
#include "stack_unwinder.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace cuvet::tracer {
namespace {

constexpr uint32_t k_out_of_memory = 2;
constexpr uint32_t k_deinitialized = 4;
constexpr uint32_t k_invalid_context = 201;
constexpr uint32_t k_no_binary_for_gpu = 209;
constexpr uint32_t k_invalid_ptx = 218;
constexpr uint32_t k_jit_disabled = 223;
constexpr uint32_t k_not_found = 500;
constexpr uint32_t k_not_ready = 600;

/// The unhooked driver functions that collect the details of a failure.
struct DriverFunctions {
  int (*get_version)(int*);
  int (*get_current_device)(int*);
  int (*get_device_name)(char*, int, int);
  int (*get_device_attribute)(int*, int, int);
  int (*dump_log)(unsigned*, char*, size_t*, unsigned);
} driver_functions;

/// The arguments of a call that are worth logging.
struct CallDetails {
  Word kernel_handle = 0;
  const char* kernel_symbol = nullptr;
  /// trace_log::k_launch_dimension_count values.
  const unsigned* dimensions = nullptr;
  uint64_t allocation_size = 0;
  const char* image = nullptr;
  const char* image_path = nullptr;
  /// The host stub, which identifies a kernel in runtime calls.
  Word host_function = 0;
};

/// Identifies calls with the same function, status, kernel and stack depth.
struct CallSiteSlot {
  std::atomic<uint64_t> key;
  std::atomic<size_t> hit_count;
  std::atomic<trace_log::RecordHeader*> record;
};

std::array<CallSiteSlot, 251> call_site_slots;
std::atomic<uint64_t> failed_allocation_size = 0;
std::atomic<bool> has_image_load_failed = false;
std::atomic<uint64_t> initialized_pid = 0;
[[gnu::tls_model("initial-exec")]] thread_local size_t driver_failure_count;

uint64_t get_current_pid() { return static_cast<uint64_t>(getpid()); }
uint32_t to_status(Word result) { return static_cast<uint32_t>(result); }

template <typename T>
T read_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

size_t compute_image_size(const char* image) {
  constexpr uint32_t k_fatbin_magic = 0xBA55ED50;
  if (read_unaligned<uint32_t>(image) == k_fatbin_magic) {
    // The header size plus the payload size.
    return read_unaligned<uint16_t>(image + 6) + read_unaligned<uint64_t>(image + 8);
  }
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) {
    const auto header = read_unaligned<Elf64_Ehdr>(image);
    return std::max(header.e_shoff + size_t{header.e_shnum} * header.e_shentsize,
                    header.e_phoff + size_t{header.e_phnum} * header.e_phentsize);
  }
  return std::strlen(image);
}

void add_gpu_info(RecordBuilder& record, int device) {
  int major = 0;
  int minor = 0;
  std::array<char, 128> name{};
  if (initialized_pid == get_current_pid() && driver_functions.get_device_name != nullptr &&
      driver_functions.get_device_attribute != nullptr &&
      driver_functions.get_device_name(name.data(), name.size() - 1, device) == 0 &&
      driver_functions.get_device_attribute(&major, k_capability_major_attribute, device) == 0 &&
      driver_functions.get_device_attribute(&minor, k_capability_minor_attribute, device) == 0) {
    record.add_field(fields::k_gpu_name, name.data())
        .add_field(fields::k_arch, static_cast<uint64_t>(major) * 10 + static_cast<uint64_t>(minor));
  }
  if (int version = 0; driver_functions.get_version != nullptr && driver_functions.get_version(&version) == 0) {
    record.add_field(fields::k_cuda_version, static_cast<uint64_t>(version));
  }
}

// Since CUDA 12.9, the driver logs the reason for each error. The entries since the previous failure belong to this
// one.
void add_driver_log(RecordBuilder& record) {
  static unsigned log_iterator = 0;
  static std::array<char, 25600> text;
  static std::atomic_flag is_dumping;
  if (driver_functions.dump_log != nullptr && !is_dumping.test_and_set()) {
    if (size_t size = text.size(); driver_functions.dump_log(&log_iterator, text.data(), &size, 0) == 0) {
      record.add_field(fields::k_driver_log, {text.data(), strnlen(text.data(), std::min(size, text.size()))});
    }
    is_dumping.clear();
  }
}

void add_failure_details(RecordBuilder& record, uint32_t status, const CallDetails& details) {
  add_driver_log(record);
  int device = 0;
  if (initialized_pid == get_current_pid() && driver_functions.get_current_device != nullptr) {
    driver_functions.get_current_device(&device);
  }
  add_gpu_info(record, device);
  if (initialized_pid != 0 && initialized_pid != get_current_pid()) {
    record.add_field(fields::k_forked, "yes");
  }
  add_recent_launches(record);
  if (details.dimensions != nullptr) {
    for (size_t i = 0; i < trace_log::k_launch_dimension_count; ++i) {
      record.add_field(fields::k_dimension, details.dimensions[i]);
    }
  }
  if (details.allocation_size != 0) {
    record.add_field(fields::k_allocation_size, details.allocation_size);
  }
  if (details.image_path != nullptr) {
    record.add_field(fields::k_image_file, details.image_path);
  }
  // Only these statuses prove that the driver could read the image, so that compute_image_size is safe.
  const bool is_image_readable = status == k_no_binary_for_gpu || (status >= k_invalid_ptx && status <= k_jit_disabled);
  if (details.image != nullptr &&
      !add_address(record, fields::k_image_file, fields::k_image_address, std::bit_cast<Word>(details.image)) &&
      is_image_readable) {
    record.add_field(fields::k_image, {details.image, compute_image_size(details.image)});
  }
}

[[gnu::noinline]] void log_call(const InterceptedCall& call, uint32_t status, const CallDetails& details = {}) {
  // Unwinding is much slower than the call, so repeated failures at one call site are only counted.
  constexpr size_t k_max_unwinds_per_site = 16;
  const uint64_t pid = get_current_pid();
  uint64_t key = pid;
  for (const uint64_t key_part :
       {call.hook.original_function, uint64_t{status}, details.kernel_handle, std::bit_cast<Word>(&call)}) {
    key = (key ^ key_part) * 0x9E3779B97F4A7C15;
  }
  CallSiteSlot& site = call_site_slots[key % call_site_slots.size()];
  if (site.key.exchange(key) != key) {
    site.hit_count = 0;
  }
  trace_log::RecordHeader* previous_record = site.record;
  const size_t hit_count = ++site.hit_count;
  if (hit_count > k_max_unwinds_per_site && previous_record != nullptr) {
    increment_record_count(*previous_record);
    return;
  }

  log_process_state();
  RecordBuilder record(kinds::k_call);
  record.add_field(fields::k_pid, pid)
      .add_field(fields::k_function, call.hook.name.data())
      .add_field(fields::k_status, status);
  record.add_field(fields::k_kernel,
                   details.kernel_symbol != nullptr ? details.kernel_symbol : get_kernel_name(details.kernel_handle));
  if (details.host_function != 0) {
    add_address(record, fields::k_stub_file, fields::k_stub_address, details.host_function);
  }
  add_stack_trace(record);
  if (status != 0) {
    add_failure_details(record.begin_details(), status, details);
  } else {
    add_gpu_info(record.begin_details(), /*device=*/0);
  }
  site.record = record.commit();
}

Word log_if_failed(const InterceptedCall& call, Word result, const CallDetails& details = {}) {
  if (const uint32_t status = to_status(result); status != 0) [[unlikely]] {
    ++driver_failure_count;
    if (status != k_not_ready && status != k_deinitialized) {
      log_call(call, status, details);
    }
  }
  return result;
}

Word on_driver_call(InterceptedCall& call) { return log_if_failed(call, call.invoke_original()); }

// Logged even on success: a runtime that queries the version and never calls cuInit has found the driver too old.
Word on_get_driver_version(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    log_call(call, /*status=*/0);
  }
  return log_if_failed(call, result);
}

Word on_init(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    initialized_pid = get_current_pid();
    log_call(call, /*status=*/0);
  }
  return log_if_failed(call, result);
}

// The runtime calls this often, to test whether the thread has a context.
Word on_get_current_device(InterceptedCall& call) {
  const Word result = call.invoke_original();
  return to_status(result) == k_invalid_context ? result : log_if_failed(call, result);
}

Word on_get_proc_address(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (Word* function = call.get_pointer<Word>(1); to_status(result) == 0 && function != nullptr && *function != 0) {
    const char* name = call.get_pointer<const char>(0);
    if (const CallHandler handler = select_driver_handler(name, resolve_original_function(*function))) {
      *function = wrap_with_hook(*function, name, handler);
    }
  }
  return to_status(result) == k_not_found || to_status(result) == 0 ? result : log_if_failed(call, result);
}

Word on_launch(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    record_launch(call.integer_arguments[0]);
    return result;
  }
  std::array<unsigned, trace_log::k_launch_dimension_count> dimensions{};
  std::transform(&call.integer_arguments[1], &call.integer_arguments[8], dimensions.begin(),
                 [](Word argument) { return static_cast<unsigned>(argument); });
  return log_if_failed(call, result, {.kernel_handle = call.integer_arguments[0], .dimensions = dimensions.data()});
}

Word on_launch_with_config(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    record_launch(call.integer_arguments[1]);
  }
  return log_if_failed(call, result,
                       {.kernel_handle = call.integer_arguments[1], .dimensions = call.get_pointer<unsigned>(0)});
}

Word on_graph_launch(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    record_launch(k_graph_launch_handle);
  }
  return log_if_failed(call, result);
}

Word on_get_kernel(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    set_kernel_name(*call.get_pointer<Word>(0), call.get_pointer<const char>(2));
  }
  return log_if_failed(call, result, {.kernel_symbol = call.get_pointer<const char>(2)});
}

Word on_kernel_to_function(InterceptedCall& call) {
  const Word result = call.invoke_original();
  if (to_status(result) == 0) {
    set_kernel_name(*call.get_pointer<Word>(0), get_kernel_name(call.integer_arguments[1]));
  }
  return log_if_failed(call, result, {.kernel_handle = call.integer_arguments[1]});
}

template <size_t Index>
Word on_kernel_call(InterceptedCall& call) {
  return log_if_failed(call, call.invoke_original(), {.kernel_handle = call.integer_arguments[Index]});
}

// A program may try several images until one loads.
Word handle_module_load(const InterceptedCall& call, const CallDetails& details) {
  const Word result = call.invoke_original();
  const bool has_previous_load_failed = has_image_load_failed.exchange(to_status(result) != 0);
  if (has_previous_load_failed && to_status(result) == 0) {
    RecordBuilder(kinds::k_module_loaded).add_field(fields::k_pid, get_current_pid()).commit();
  }
  return log_if_failed(call, result, details);
}

Word on_load_image(InterceptedCall& call) {
  return handle_module_load(call, {.image = call.get_pointer<const char>(1)});
}
Word on_load_file(InterceptedCall& call) {
  return handle_module_load(call, {.image_path = call.get_pointer<const char>(1)});
}

Word on_allocate(InterceptedCall& call) {
  const uint64_t bytes = call.integer_arguments[1];
  const Word result = call.invoke_original();
  if (to_status(result) == k_out_of_memory) {
    failed_allocation_size = bytes;
  } else if (to_status(result) == 0 && failed_allocation_size != 0) {
    // A caching allocator frees its cache and retries, possibly with a smaller size.
    const bool is_retry = bytes >= failed_allocation_size.exchange(0) / 2;
    RecordBuilder(is_retry ? kinds::k_allocation_retried : kinds::k_smaller_allocation)
        .add_field(fields::k_pid, get_current_pid())
        .commit();
  }
  return log_if_failed(call, result, {.allocation_size = bytes});
}

// Logs only the errors that originate in the runtime. A failed driver call has been logged already.
Word on_runtime_call(InterceptedCall& call) {
  const size_t previous_failure_count = driver_failure_count;
  const Word result = call.invoke_original();
  if (to_status(result) != 0 && driver_failure_count == previous_failure_count) [[unlikely]] {
    const bool is_launch = std::string_view(call.hook.name.data()).starts_with("cudaLaunchKernel");
    log_call(call, to_status(result), {.host_function = is_launch ? call.integer_arguments[0] : 0});
  }
  return result;
}

struct HandlerOverride {
  std::string_view name;
  CallHandler handler;
};

constexpr auto k_handler_overrides = std::to_array<HandlerOverride>({
    {"cuInit", on_init},
    {"cuDriverGetVersion", on_get_driver_version},
    {"cuCtxGetDevice", on_get_current_device},
    {"cuGetProcAddress", on_get_proc_address},
    {"cuGetExportTable", nullptr},
    {"cuLaunchKernel", on_launch},
    {"cuLaunchCooperativeKernel", on_launch},
    {"cuLaunchKernelEx", on_launch_with_config},
    {"cuGraphLaunch", on_graph_launch},
    {"cuModuleGetFunction", on_get_kernel},
    {"cuLibraryGetKernel", on_get_kernel},
    {"cuKernelGetFunction", on_kernel_to_function},
    {"cuFuncSetAttribute", on_kernel_call<0>},
    {"cuFuncGetAttribute", on_kernel_call<2>},
    {"cuKernelSetAttribute", on_kernel_call<2>},
    {"cuKernelGetAttribute", on_kernel_call<2>},
    {"cuModuleLoad", on_load_file},
    {"cuLibraryLoadFromFile", on_load_file},
    {"cuModuleLoadData", on_load_image},
    {"cuModuleLoadDataEx", on_load_image},
    {"cuModuleLoadFatBinary", on_load_image},
    {"cuLibraryLoadData", on_load_image},
    {"cuMemAlloc", on_allocate},
    {"cuMemAllocManaged", on_allocate},
    {"cuMemAllocAsync", on_allocate},
    {"cuMemAllocFromPoolAsync", on_allocate},
    {"cuMemAllocHost", on_allocate},
    {"cuMemHostAlloc", on_allocate},
    {"cuMemCreate", on_allocate},
});

bool has_api_prefix(std::string_view name, std::string_view prefix) {
  return name.size() > prefix.size() && name.starts_with(prefix) && name[prefix.size()] >= 'A' &&
         name[prefix.size()] <= 'Z';
}

template <typename Function>
void store_function_if(bool condition, Function& pointer, Word function) {
  if (condition) {
    pointer = std::bit_cast<Function>(function);
  }
}

} // namespace

CallHandler select_driver_handler(std::string_view name, Word function) {
  if (!has_api_prefix(name, "cu")) {
    return nullptr;
  }
  store_function_if(name == "cuDriverGetVersion", driver_functions.get_version, function);
  store_function_if(name == "cuCtxGetDevice" && driver_functions.get_current_device == nullptr,
                    driver_functions.get_current_device, function);
  store_function_if(name == "cuDeviceGetName", driver_functions.get_device_name, function);
  store_function_if(name == "cuDeviceGetAttribute", driver_functions.get_device_attribute, function);
  store_function_if(name == "cuLogsDumpToMemory", driver_functions.dump_log, function);
  // Strips a suffix such as "_v2" or "_ptsz".
  const std::string_view stem(name.data(), std::min(name.find('_'), name.size()));
  const auto* override_entry = std::ranges::find(k_handler_overrides, stem, &HandlerOverride::name);
  return override_entry != k_handler_overrides.end() ? override_entry->handler : on_driver_call;
}

CallHandler select_runtime_handler(std::string_view name, Word /*function*/) {
  constexpr std::array<std::string_view, 6> k_unhooked_functions = {"cudaGetErrorName",      "cudaGetErrorString",
                                                                    "cudaCreateChannelDesc", "cudaGetLastError",
                                                                    "cudaPeekAtLastError",   "cudaGetExportTable"};
  const bool is_hooked = has_api_prefix(name, "cuda") && std::ranges::count(k_unhooked_functions, name) == 0;
  return is_hooked ? on_runtime_call : nullptr;
}

} // namespace cuvet::tracer
