#include "analysis/live/probe_log.hpp"

#include "analysis/live/call_status.hpp"
#include "helpers/driver_api.hpp"
#include "helpers/probe_protocol.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/os/memory_file.hpp"
#include "util/os/signals.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// `arguments` is "FUNCTION STATUS".
void parse_step_status(ProbeStepRecord& step, std::string_view arguments, std::optional<Version> runtime_version) {
  step.api_function = arguments.substr(0, arguments.find_first_of("_ "));
  const int code = static_cast<uint16_t>(parse_number(get_text_after(arguments, " ")).value_or(0));
  const int current_code = runtime_version ? to_current_error_code(code, *runtime_version) : code;
  const ReportedStatus known_status = to_reported_status(static_cast<CudaStatus>(current_code), runtime_version);
  const std::string_view name = known_status.code == code ? known_status.name : "";
  step.result.cuda_error = code;
  step.mark_failed(ProbeFailureKind::error_status,
                   format("{} failed with {}", step.api_function, format_cuda_error({code, name})));
}

void parse_step_outcome(ProbeStepRecord& step, std::string_view keyword, std::string_view arguments,
                        std::optional<Version> runtime_version) {
  namespace keywords = probing::keywords;
  const bool is_function_missing = keyword == keywords::k_missing_function;
  if (keyword == keywords::k_failed) {
    parse_step_status(step, arguments, runtime_version);
  } else if (keyword == keywords::k_wrong_result) {
    step.mark_failed(ProbeFailureKind::wrong_result, std::string(arguments));
  } else if (keyword == keywords::k_load_error) {
    step.mark_failed(ProbeFailureKind::load_error, std::string(arguments));
  } else if (is_function_missing && step.result.name == probing::steps::k_initialize) {
    step.mark_failed(ProbeFailureKind::load_error, format("the library does not export {}", arguments));
  } else if (keyword != keywords::k_passed) {
    step.result.outcome = StepOutcome::skipped;
    step.result.detail =
        is_function_missing ? format("the library does not export {}", arguments) : std::string(arguments);
  }
}

// `exit_status` is empty if the process was killed after `timeout`.
void mark_step_interrupted(ProbeStepRecord& step, const std::optional<ExitStatus>& exit_status,
                           std::chrono::milliseconds timeout) {
  if (!exit_status) {
    step.mark_failed(ProbeFailureKind::timeout,
                     format("timed out after {:g} s", std::chrono::duration<double>(timeout).count()));
  } else if (exit_status->signal != 0) {
    step.mark_failed(ProbeFailureKind::crash, format("the process was terminated by signal {} ({})",
                                                     exit_status->signal, describe_signal(exit_status->signal)));
  } else {
    step.mark_failed(ProbeFailureKind::crash, format("the process exited with status {}", exit_status->code));
  }
}

} // namespace

void ProbeStepRecord::mark_failed(ProbeFailureKind kind, std::string detail) {
  failure_kind = kind;
  result.outcome = StepOutcome::failed;
  result.detail = std::move(detail);
}

std::string ProbeLog::get_fact(std::string_view name) const {
  const auto entry = facts.find(name);
  return entry != facts.end() ? entry->second : "";
}

std::optional<uint64_t> ProbeLog::find_number(std::string_view name) const { return parse_number(get_fact(name)); }

std::optional<Version> ProbeLog::find_cuda_version(std::string_view name) const {
  const auto encoded_version = static_cast<uint16_t>(find_number(name).value_or(0));
  return encoded_version != 0 ? std::optional(Version::decode_cuda_version(encoded_version)) : std::nullopt;
}

std::string ProbeLog::get_library_path() const { return get_fact(probing::facts::k_library_path); }

uint64_t ProbeLog::get_gpu_count() const { return find_number(probing::facts::k_gpu_count).value_or(0); }

ObservedDriver ProbeLog::get_observed_driver() const {
  ObservedDriver driver{.cuda_version = find_cuda_version(probing::facts::k_cuda_version)};
  if (const auto arch = Arch::parse(get_fact(std::to_string(k_capability_major_attribute)) +
                                    get_fact(std::to_string(k_capability_minor_attribute)))) {
    driver.gpu = GpuModel{get_fact(probing::facts::k_gpu_name), arch};
  }
  return driver;
}

const ProbeStepRecord* ProbeLog::find_first_failure() const {
  return find_first(steps, [](const ProbeStepRecord& step) { return step.failure_kind != ProbeFailureKind::none; });
}

ProbeLog parse_probe_log(const ProcessOutput& output, std::chrono::milliseconds timeout,
                         std::optional<Version> runtime_version) {
  ProbeLog log;
  bool is_step_running = false;
  for (const std::string_view line : split_nonempty(output.stdout_text, "\n")) {
    if (!line.starts_with(probing::k_line_prefix)) {
      if (is_step_running) {
        log.steps.back().output_lines.emplace_back(line);
      }
      continue;
    }
    const std::string_view keyword = line.substr(0, line.find(' ')).substr(1);
    const std::string_view arguments = get_text_after(line, " ");
    if (keyword == probing::keywords::k_step) {
      log.steps.push_back({.result = {.name = std::string(arguments)}});
      is_step_running = true;
    } else if (keyword == probing::keywords::k_fact) {
      log.facts.emplace(arguments.substr(0, arguments.find(' ')), get_text_after(arguments, " "));
    } else if (is_step_running) {
      parse_step_outcome(log.steps.back(), keyword, arguments, runtime_version);
      is_step_running = false;
    }
  }

  const bool has_exit_code_0 = output.exit_status && output.exit_status->code == 0;
  if (!is_step_running && !log.steps.empty() && has_exit_code_0) {
    return log;
  }
  if (!is_step_running) {
    log.steps.push_back({.result = {.name = log.steps.empty() ? probing::steps::k_start : probing::steps::k_exit}});
  }
  mark_step_interrupted(log.steps.back(), output.exit_status, timeout);
  return log;
}

ProbeLog run_probe_helper(std::string_view helper_binary, std::vector<std::string> arguments,
                          const Environment& environment, std::chrono::milliseconds timeout,
                          std::optional<Version> runtime_version) {
  const MemoryFile executable(helper_binary);
  arguments.insert(arguments.begin(), executable.get_path());
  try {
    return parse_probe_log(capture_process_output(std::move(arguments), environment, timeout), timeout,
                           runtime_version);
  } catch (const Error& error) {
    throw Error("cannot start the probe, a glibc program that runs from memory: {}", error.what());
  }
}

} // namespace cuvet
