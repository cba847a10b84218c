#include "process_tracking.hpp"

#include "log_writer.hpp"

#include <alloca.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>

namespace cuvet::tracer {
namespace {

constexpr std::string_view k_audit_prefix = "LD_AUDIT=";
constexpr std::string_view k_tunables_prefix = "GLIBC_TUNABLES=";

/// Consecutive NUL-terminated strings. Allows one writer and concurrent readers.
template <size_t Capacity>
class FixedStringSet {
public:
  void insert(std::string_view text) {
    bool is_present = false;
    for_each([&](std::string_view element) { is_present = is_present || element == text; });
    if (!is_present && m_size + text.size() < Capacity) {
      std::memcpy(&m_buffer[m_size], text.data(), text.size());
      m_size += text.size() + 1;
    }
  }

  template <typename Visitor>
  void for_each(Visitor visit) const {
    for (size_t offset = 0; offset < m_size; offset += std::strlen(&m_buffer[offset]) + 1) {
      visit(std::string_view(&m_buffer[offset]));
    }
  }

private:
  std::array<char, Capacity> m_buffer{};
  std::atomic<size_t> m_size = 0;
};

FixedStringSet<size_t{1} << 18> loaded_libraries;
FixedStringSet<size_t{1} << 17> loader_variables;
std::array<char, 80> audit_assignment{};
char*** program_environment = &environ;
Word real_execve = 0;
Word real_execvpe = 0;

template <typename Visitor>
void for_each_variable(char** environment, Visitor visit) {
  for (char** entry = environment; entry != nullptr && *entry != nullptr; ++entry) {
    visit(std::string_view(*entry));
  }
}

// Restores LD_AUDIT and GLIBC_TUNABLES if the child's environment lacks them, so that the child is traced too.
Word spawn_with_tracer(InterceptedCall& call, size_t path_index, size_t environment_index) {
  size_t variable_count = 0;
  bool has_audit_variable = false;
  bool has_tunables = false;
  for_each_variable(call.get_pointer<char*>(environment_index), [&](std::string_view entry) {
    ++variable_count;
    has_audit_variable =
        has_audit_variable || (entry.starts_with(k_audit_prefix) &&
                               std::strstr(entry.data(), &audit_assignment[k_audit_prefix.size()]) != nullptr);
    has_tunables = has_tunables || entry.starts_with(k_tunables_prefix);
  });
  if (!has_audit_variable) {
    auto** environment = static_cast<const char**>(alloca((variable_count + 3) * sizeof(char*)));
    const char** end = std::copy_n(call.get_pointer<char*>(environment_index), variable_count, environment);
    *end++ = audit_assignment.data();
    loader_variables.for_each([&](std::string_view entry) {
      if (!has_tunables && entry.starts_with(k_tunables_prefix)) {
        has_tunables = true;
        *end++ = entry.data();
      }
    });
    *end = nullptr;
    call.integer_arguments[environment_index] = std::bit_cast<Word>(environment);
  }

  // A shell calls exec for each directory of PATH, so skip the paths that are not executable.
  const char* path = call.get_pointer<const char>(path_index);
  if (path != nullptr && (std::strchr(path, '/') == nullptr || access(path, X_OK) == 0)) {
    std::array<char, 1024> directory{};
    RecordBuilder(kinds::k_exec)
        .add_field(fields::k_program, path)
        .begin_details()
        .add_field(fields::k_directory, getcwd(directory.data(), directory.size()) != nullptr ? directory.data() : "")
        .commit();
  }
  const Word result = call.invoke_original();
  if (path != nullptr && static_cast<int>(result) != 0) {
    RecordBuilder(kinds::k_exec_failed).add_field(fields::k_program, path).commit();
  }
  return result;
}

Word on_exec(InterceptedCall& call) { return spawn_with_tracer(call, /*path_index=*/0, /*environment_index=*/2); }
Word on_spawn(InterceptedCall& call) { return spawn_with_tracer(call, /*path_index=*/1, /*environment_index=*/5); }

template <const Word& Function>
Word on_exec_with_environ(InterceptedCall& call) {
  const Hook hook{.original_function = Function};
  InterceptedCall call_with_environment{
      hook, {call.integer_arguments[0], call.integer_arguments[1], std::bit_cast<Word>(*program_environment)}};
  return on_exec(call_with_environment);
}

// Programs find a library's directory by passing one of its functions to dladdr.
Word on_dladdr(InterceptedCall& call) {
  call.integer_arguments[0] = resolve_original_function(call.integer_arguments[0]);
  return call.invoke_original();
}

void add_symlink_target(RecordBuilder& record, std::string_view field, const char* link_path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(link_path, target.data(), target.size());
  record.add_field(field, {target.data(), length > 0 ? static_cast<size_t>(length) : 0});
}

} // namespace

void record_startup_environment(const char* tracer_path) {
  std::memcpy(audit_assignment.data(), k_audit_prefix.data(), k_audit_prefix.size());
  std::strncat(audit_assignment.data(), tracer_path, audit_assignment.size() - k_audit_prefix.size() - 1);
  for_each_variable(environ, [](std::string_view entry) {
    if (entry.starts_with("LD_") || entry.starts_with(k_tunables_prefix)) {
      loader_variables.insert(entry);
    }
  });
}

void record_loaded_library(const char* path) { loaded_libraries.insert(path); }
void set_program_environment(char*** environment) { program_environment = environment; }

void log_process_state() {
  RecordBuilder record(kinds::k_process_state);
  record.add_field(fields::k_pid, static_cast<uint64_t>(getpid()));
  add_symlink_target(record, fields::k_program, "/proc/self/exe");
  add_symlink_target(record, fields::k_directory, "/proc/self/cwd");
  loaded_libraries.for_each([&](std::string_view path) { record.add_field(fields::k_library, path); });
  loader_variables.for_each([&](std::string_view variable) { record.add_field(fields::k_variable, variable); });
  for_each_variable(*program_environment, [&](std::string_view variable) {
    if (variable.starts_with("CUDA_") || variable.starts_with("CONDA_PREFIX=")) {
      record.add_field(fields::k_variable, variable);
    }
  });
  record.commit();
}

CallHandler select_libc_handler(std::string_view name, Word function) {
  if (name == "execve") {
    real_execve = function;
    return on_exec;
  }
  if (name == "execvpe") {
    real_execvpe = function;
    return on_exec;
  }
  if (name == "execv") {
    return on_exec_with_environ<real_execve>;
  }
  if (name == "execvp") {
    return on_exec_with_environ<real_execvpe>;
  }
  if (name == "posix_spawn" || name == "posix_spawnp") {
    return on_spawn;
  }
  return name == "dladdr" || name == "dladdr1" ? on_dladdr : nullptr;
}

} // namespace cuvet::tracer
