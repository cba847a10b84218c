#pragma once

#include "helpers/probe_protocol.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>

// The 32-bit build may have no C++ headers.
#include <signal.h>
#include <stdio.h>

namespace cuvet::probing {

/// `argument_format` is a printf format.
template <typename... Args>
void print_protocol_line(const char* keyword, const char* argument_format, Args... args) {
  // The GPU's or the driver's output may not have ended with a newline.
  printf("\n%c%s", k_line_prefix, keyword);
  if constexpr (sizeof...(args) > 0) {
    fputc(' ', stdout);
    printf(argument_format, args...);
  }
  fputc('\n', stdout);
  fflush(stdout);
}

/// A library whose functions return a status. After a failure, call() does nothing until the next step.
class ProbedLibrary {
public:
  /// Runs as a separate step.
  bool open(const char* path) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); // Only the parent enforces the timeout.
    return run_step(steps::k_open, [&] {
      m_handle = dlopen(path, RTLD_NOW);
      link_map* library = nullptr;
      if (m_handle != nullptr && dlinfo(m_handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0) {
        print_protocol_line(keywords::k_fact, "%s %s", facts::k_library_path, library->l_name);
      } else {
        stop_step(keywords::k_load_error, dlerror());
      }
    });
  }

  /// Returns true if the step passed.
  template <typename Body>
  bool run_step(const char* name, Body body) {
    print_protocol_line(keywords::k_step, "%s", name);
    m_is_step_passing = true;
    body();
    if (m_is_step_passing) {
      print_protocol_line(keywords::k_passed, "");
    }
    return m_is_step_passing;
  }

  /// Returns the status, or -1 if the library does not export `function_name`. Never fails the step.
  template <typename... Args>
  int try_call(const char* function_name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(m_handle, function_name));
    return function != nullptr ? function(args...) : -1;
  }

  /// Fails the step on a nonzero status. Returns true if the step is still passing.
  template <typename... Args>
  bool call(const char* function_name, Args... args) {
    if (!m_is_step_passing) {
      return false;
    }
    if (dlsym(m_handle, function_name) == nullptr) {
      stop_step(keywords::k_missing_function, function_name);
    } else if (const int status = try_call(function_name, args...); status != 0) {
      print_protocol_line(keywords::k_failed, "%s %d", function_name, status);
      m_is_step_passing = false;
    }
    return m_is_step_passing;
  }

  void expect_equal(const char* description, double actual, double expected) {
    if (m_is_step_passing && actual != expected) {
      print_protocol_line(keywords::k_wrong_result, "%s is %.10g, not %.10g", description, actual, expected);
      m_is_step_passing = false;
    }
  }

  /// Ends the step with `keyword`, unless it has already ended.
  void stop_step(const char* keyword, const char* reason) {
    if (m_is_step_passing) {
      print_protocol_line(keyword, "%s", reason);
    }
    m_is_step_passing = false;
  }

private:
  void* m_handle = nullptr;
  bool m_is_step_passing = true;
};

} // namespace cuvet::probing
