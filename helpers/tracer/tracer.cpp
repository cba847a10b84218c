// The tracer is an LD_AUDIT library (see rtld-audit(7)): ld.so notifies it of each library search and load. Unlike an
// LD_PRELOAD library, it adds no symbol to the program and does not change the behavior of dlopen and dlsym.

#include "call_handlers.hpp"
#include "process_tracking.hpp"
#include "stack_unwinder.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstring>

namespace cuvet::tracer {
namespace {

std::string_view get_base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

bool is_driver_library(const char* path) { return get_base_name(path).starts_with("libcuda.so"); }

// auditwheel renames a bundled copy to libcudart-1a2b3c4d.so.12.
bool is_runtime_library(const char* path) {
  return get_base_name(path).starts_with("libcudart.so") || get_base_name(path).starts_with("libcudart-");
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned /*supported_version*/) {
  Dl_info tracer_info{};
  if (dladdr(_DYNAMIC, &tracer_info) == 0 || !open_log(tracer_info.dli_fname)) {
    return 0;
  }
  record_startup_environment(tracer_info.dli_fname);
  RecordBuilder(kinds::k_tracer_loaded)
      .add_field(fields::k_program, std::bit_cast<const char*>(getauxval(AT_EXECFN)))
      .commit();
  return 1;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  if (flag == LA_SER_ORIG && is_driver_library(name)) {
    log_process_state();
    RecordBuilder record(kinds::k_libcuda_search);
    record.add_field(fields::k_pid, static_cast<uint64_t>(getpid()))
        .add_field(fields::k_requester, std::bit_cast<link_map*>(*cookie)->l_name);
    add_stack_trace(record);
    record.commit();
  }
  return const_cast<char*>(name);
}

unsigned la_objopen(link_map* library, Lmid_t namespace_id, uintptr_t* /*cookie*/) {
  record_loaded_library(library->l_name);
  const std::string_view name = get_base_name(library->l_name);
  if (namespace_id == LM_ID_BASE && (name == "libc.so.6" || name == "libdl.so.2")) {
    install_export_hooks(*library, select_libc_handler);
  } else if (is_runtime_library(library->l_name)) {
    install_export_hooks(*library, select_runtime_handler);
  } else if (is_driver_library(library->l_name)) {
    log_process_state();
    if (!install_export_hooks(*library, select_driver_handler)) {
      increment_lost_count();
    }
  }
  return 0;
}

unsigned la_objclose(uintptr_t* cookie) {
  release_hooks(*std::bit_cast<link_map*>(*cookie));
  return 0;
}

void la_preinit(uintptr_t* program_cookie) {
  if (void* environment = dlsym(std::bit_cast<void*>(*program_cookie), "environ")) {
    set_program_environment(static_cast<char***>(environment));
  }
}
}
#pragma GCC visibility pop

} // namespace cuvet::tracer
