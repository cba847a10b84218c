#include "analysis/live/probe_report.hpp"

#include "analysis/check/result_summary.hpp"
#include "analysis/live/call_status.hpp"
#include "analysis/live/failure_cause.hpp"
#include "diagnostics/rule_id.hpp"
#include "helpers/driver_api.hpp"
#include "helpers/probe_kernels.hpp"
#include "helpers/probe_protocol.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

namespace cuvet {
namespace {

bool is_driver_startup_step(const ProbeStepRecord& step) {
  const std::string& name = step.result.name;
  return name == probing::steps::k_start || name == probing::steps::k_open || name == probing::steps::k_initialize;
}

// `row` is from data/device_properties.csv. Empty if the driver reported none of its attributes.
std::string format_device_property(const CsvReader& row, const ProbeLog& log) {
  constexpr std::string_view k_boolean_unit = "flag";
  std::vector<std::string> values;
  bool is_nonzero = false;
  for (const std::string_view attribute : split_nonempty(row.get_text("attributes"))) {
    if (const auto value = log.find_number(attribute)) {
      values.push_back(std::to_string(*value / static_cast<uint64_t>(row.get_number("divisor"))));
      is_nonzero = *value != 0;
    }
  }
  if (values.empty()) {
    return {};
  }
  const std::string_view unit = row.get_text("unit");
  if (unit == k_boolean_unit) {
    return is_nonzero ? "yes" : "no";
  }
  return format("{}{}{}", join_strings(values, " x "), unit.empty() ? "" : " ", unit);
}

std::vector<Fact> collect_gpu_properties(const ProbeLog& log) {
  const std::optional<GpuModel> model = log.get_observed_driver().gpu;
  if (!model) {
    return {};
  }
  const Arch arch = *model->arch;
  const ArchInfo* arch_info = find_arch(arch);
  const auto get_attribute = [&](int attribute) { return log.find_number(std::to_string(attribute)).value_or(0); };
  std::vector<Fact> facts = {
      {"compute capability", format("{}.{} ({}{})", arch.get_major(), arch.number % 10, arch.to_string(),
                                    arch_info != nullptr ? format(", {}", arch_info->generation) : "")},
      {"PCI address", format("{:04x}:{:02x}:{:02x}.0", get_attribute(k_pci_domain_attribute),
                             get_attribute(k_pci_bus_attribute), get_attribute(k_pci_device_attribute))},
      {"memory", format("{} MiB", log.find_number(probing::facts::k_memory_size).value_or(0) >> 20)}};
  for (CsvReader row(get_embedded_csv("device_properties")); row.read_next_row();) {
    if (std::string value = format_device_property(row, log); !value.empty()) {
      facts.push_back({std::string(row.get_text("name")), std::move(value)});
    }
  }
  return facts;
}

void verify_printf_output(ProbeLog& log) {
  ProbeStepRecord* step = find_first(
      log.steps, [](const ProbeStepRecord& candidate) { return candidate.result.name == probing::steps::k_printf; });
  if (step != nullptr && step->has_passed() && !contains_value(step->output_lines, probing::k_expected_printf_output)) {
    const std::string actual_output = step->output_lines.empty() ? "nothing" : format("'{}'", step->output_lines[0]);
    step->mark_failed(ProbeFailureKind::wrong_result,
                      format("the kernel printed {}, not '{}'", actual_output, probing::k_expected_printf_output));
  }
}

// The probe's code is correct, so the causes that describe a bug in the program do not apply.
Finding explain_probe_status(AnalysisContext& context, const FailureContext& failure, const std::string& message) {
  constexpr std::array k_machine_causes = {RuleId::out_of_memory, RuleId::gpu_busy, RuleId::gpu_fault,
                                           RuleId::watchdog};
  Finding finding = explain_failure(context, failure, message);
  const bool has_machine_cause =
      std::ranges::any_of(k_machine_causes, [&](RuleId id) { return has_rule_id(finding, id); });
  if (failure.stage == FailureStage::execution && !has_machine_cause) {
    return make_call_failed_finding(failure.status, message);
  }
  return finding;
}

RuleId get_probe_failure_rule(ProbeFailureKind kind) {
  switch (kind) {
  case ProbeFailureKind::timeout: return RuleId::driver_hangs;
  case ProbeFailureKind::crash: return RuleId::driver_crashes;
  default: return RuleId::wrong_result;
  }
}

Finding make_probe_step_finding(AnalysisContext& context, FailureContext failure, const std::string& target,
                                const ProbeStepRecord& step) {
  failure.api_function = step.api_function;
  if (!failure.process.driver.gpu || step.result.name == probing::steps::k_context) {
    failure.stage = FailureStage::initialization;
  } else if (step.result.name == probing::steps::k_compile) {
    failure.stage =
        step.failure_kind == ProbeFailureKind::error_status ? FailureStage::module_loading : FailureStage::crash;
    failure.image_bytes = probing::k_basic_ptx;
  }

  const std::string message = format("{} fails at '{}': {}", target, step.result.name, step.result.detail);
  Finding finding{.rule = to_string(get_probe_failure_rule(step.failure_kind)), .message = message};
  if (step.failure_kind == ProbeFailureKind::error_status || step.failure_kind == ProbeFailureKind::load_error) {
    finding = explain_probe_status(context, failure, message);
  } else if (auto prediction = predict_failure(context, failure)) {
    finding = apply_observed_failure(std::move(*prediction), message);
  }
  if (finding.fixes.empty()) {
    finding.fixes = {
        {"the driver or the GPU is faulty: check the kernel log (dmesg) for Xid errors, and run cuvet doctor"}};
  }
  finding.cuda_error = step.result.cuda_error;
  finding.target = target;
  return finding;
}

class ProbeReportBuilder {
public:
  /// Adds the result for the driver, which is described by the first GPU's log.
  ProbeReportBuilder(AnalysisContext& context, const Environment& environment, const ProbeLog& driver_log)
      : m_context(context), m_process{{driver_log.get_library_path()}, environment, driver_log.get_observed_driver()} {
    add_driver_result(driver_log);
  }

  void add_gpu_result(size_t gpu_index, const ProbeLog& log) {
    std::string target = format("GPU {}", gpu_index);
    if (const std::string name = log.get_fact(probing::facts::k_gpu_name); !name.empty()) {
      target += ", " + name;
    }
    ObservedProcess process = m_process;
    process.driver.gpu = log.get_observed_driver().gpu;
    add_device_result({"gpu", std::move(target), collect_gpu_properties(log)}, log, process);
  }

  void add_peer_result(const ProbeLog& log) { add_device_result({"peers", "peer access"}, log, m_process); }

  void add_runtime_result(const RuntimeProbeLog& runtime, Severity severity) {
    const ProbeLog& log = runtime.log;
    const Binary& binary = m_context.get_binary_cache().read(runtime.path);
    Probed result{"runtime", format("{} ({}-bit)", runtime.path, binary.platform.bitness)};
    const auto add_version_fact = [&](const char* label, const char* fact_name) {
      if (log.facts.contains(fact_name)) {
        const auto version = log.find_cuda_version(fact_name);
        result.facts.push_back({label, version ? version->str() : "none"});
      }
    };
    add_version_fact("runtime version", probing::steps::k_runtime_version);
    add_version_fact("driver version", probing::steps::k_driver_version);
    if (log.facts.contains(probing::steps::k_device_count)) {
      result.facts.push_back({"GPUs", log.get_fact(probing::steps::k_device_count)});
    }

    // If the driver failed to initialize, a runtime's failure is only a consequence.
    const ProbeStepRecord* failed_step = log.find_first_failure();
    if (failed_step != nullptr && m_report.results[0].first_failure() == nullptr) {
      const Version version = binary.runtime_version.value_or(get_max_runtime_version());
      FailureContext failure{.stage = FailureStage::initialization,
                             .status = to_current_error_code(failed_step->result.cuda_error.value_or(0), version),
                             .candidate_paths = {runtime.path},
                             .process = m_process};
      if (binary.platform.bitness != 64) {
        // The driver probe loaded the 64-bit libcuda.
        failure.process.loaded_libraries.clear();
      }
      add_finding(result.target, *failed_step, std::move(failure), severity);
    }
    add_result(std::move(result), log);
  }

  void add_faulty_pair_findings(const std::string& runtime_path) {
    const std::vector<Evaluation> evaluations =
        m_context.evaluate({runtime_path}, make_live_target(m_context, m_process).config);
    for (const RuleViolation& violation : evaluations[0].violations) {
      if (violation.rule == RuleId::known_faulty_pair) {
        Finding finding = make_finding(violation, /*target=*/"");
        finding.fixes = {{violation.fix_candidates.at(0).summary}};
        m_report.findings.push_back(std::move(finding));
      }
    }
  }

  ProbeReport take_report() && {
    std::ranges::stable_sort(m_report.findings, {}, &Finding::severity);
    return std::move(m_report);
  }

private:
  /// The rule, the path, and the name and detail of the step. Targets with equal keys share one finding.
  using FindingKey = std::tuple<std::string, std::string, std::string, std::string>;

  void add_driver_result(ProbeLog log) {
    Probed result{"driver", "the driver"};
    const auto add_fact = [&](const char* label, std::string value) {
      if (!value.empty()) {
        result.facts.push_back({label, std::move(value)});
      }
    };
    const auto driver_version = m_context.get_binary_cache().read(log.get_library_path()).library_version;
    const std::optional<Version>& cuda_version = m_process.driver.cuda_version;
    add_fact("libcuda", log.get_library_path());
    add_fact("version", driver_version ? driver_version->str() : "");
    add_fact("CUDA", cuda_version ? cuda_version->str() : "");
    add_fact("GPUs", log.get_fact(probing::facts::k_gpu_count));
    std::erase_if(log.steps, [](const ProbeStepRecord& step) { return !is_driver_startup_step(step); });
    add_driver_api_finding(result.target, log, m_process);
    add_result(std::move(result), log);
  }

  void add_device_result(Probed result, ProbeLog log, const ObservedProcess& process) {
    verify_printf_output(log);
    std::erase_if(log.steps,
                  [](const ProbeStepRecord& step) { return is_driver_startup_step(step) && step.has_passed(); });
    add_driver_api_finding(result.target, log, process);
    add_result(std::move(result), log);
  }

  void add_result(Probed result, const ProbeLog& log) {
    for (const ProbeStepRecord& step : log.steps) {
      result.steps.push_back(step.result);
    }
    m_report.results.push_back(std::move(result));
  }

  // Only for the first failure, which may leave the CUDA context unusable for the later steps.
  void add_driver_api_finding(const std::string& target, const ProbeLog& log, const ObservedProcess& process) {
    if (const ProbeStepRecord* step = log.find_first_failure()) {
      add_finding(target, *step, {.status = step->result.cuda_error, .process = process}, Severity::error);
    }
  }

  void add_finding(const std::string& target, const ProbeStepRecord& step, FailureContext failure, Severity severity) {
    failure.is_rebuildable = false;
    Finding finding = make_probe_step_finding(m_context, std::move(failure), target, step);
    finding.severity = severity;
    const auto [entry, is_new] = m_finding_indices.emplace(
        FindingKey(finding.rule, finding.path, step.result.name, step.result.detail), m_report.findings.size());
    if (is_new) {
      m_report.findings.push_back(std::move(finding));
    } else {
      m_report.findings[entry->second].evidence.push_back("this also affects " + target);
    }
  }

  AnalysisContext& m_context;
  /// The probe process of the first GPU.
  ObservedProcess m_process;
  ProbeReport m_report;
  std::map<FindingKey, size_t> m_finding_indices;
};

} // namespace

ProbeReport build_probe_report(AnalysisContext& context, const Environment& environment, const ProbeLogSet& logs) {
  const ProbeLog& driver_log = logs.gpus.front();
  ProbeReportBuilder builder(context, environment, driver_log);
  if (driver_log.get_gpu_count() > 0) {
    for (size_t gpu_index = 0; gpu_index < logs.gpus.size(); ++gpu_index) {
      builder.add_gpu_result(gpu_index, logs.gpus[gpu_index]);
    }
  }
  if (logs.peers) {
    builder.add_peer_result(*logs.peers);
  }
  for (const RuntimeProbeLog& runtime : logs.runtimes) {
    builder.add_runtime_result(runtime, logs.has_explicit_runtimes ? Severity::error : Severity::warning);
    builder.add_faulty_pair_findings(runtime.path);
  }
  return std::move(builder).take_report();
}

} // namespace cuvet
