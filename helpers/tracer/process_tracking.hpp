#pragma once

// Logs the state of the traced process and the programs that it executes.

#include "hook.hpp"

namespace cuvet::tracer {

/// Saves the variables that ld.so read at startup.
void record_startup_environment(const char* tracer_path);
void record_loaded_library(const char* path);
/// `environment` points to the program's `environ`. The tracer has its own libc, and so a different one.
void set_program_environment(char*** environment);
/// Logs the program path, the loaded libraries and the current environment variables.
void log_process_state();

/// The handler for libc's exec, posix_spawn and dladdr functions. Null for other functions.
CallHandler select_libc_handler(std::string_view name, Word function);

} // namespace cuvet::tracer
