#include "analysis/live/module_load_check.hpp"

#include "analysis/live/embedded_helpers.hpp"
#include "analysis/live/live_target.hpp"
#include "analysis/live/probe_log.hpp"
#include "diagnostics/rule_id.hpp"
#include "facts/binary/binary_reader.hpp"
#include "facts/binary/fatbin.hpp"
#include "facts/package/archives.hpp"
#include "facts/package/container_image.hpp"
#include "helpers/probe_protocol.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace cuvet {
namespace {

struct LoadableModule {
  const LoadedObject* object;
  const Module* module;
};

// Skips relocatable modules, which cannot be loaded alone, and dependencies that are NVIDIA's libraries, which would
// take minutes to JIT-compile.
std::vector<LoadableModule> collect_loadable_modules(const LinkMap& link_map) {
  std::vector<LoadableModule> modules;
  for (const LoadedObject& object : link_map.objects) {
    const bool is_dependency = &object != &link_map.objects.front();
    if (is_dependency && object.binary->library != nullptr) {
      continue;
    }
    for (const Module& module : object.binary->modules) {
      if (module.role != ModuleRole::relocatable && !module.images.empty()) {
        modules.push_back({&object, &module});
      }
    }
  }
  return modules;
}

// FILE OFFSET SIZE for each module, as the driver probe expects.
std::vector<std::string> format_module_extent_arguments(const FileSystem& files,
                                                        const std::vector<LoadableModule>& modules) {
  std::vector<std::string> arguments;
  std::map<std::string, MappedFile> mapped_files;
  for (const auto& [object, module] : modules) {
    MappedFile& file = mapped_files[object->path];
    if (file.bytes.empty()) {
      file = files.map(object->path, AccessPattern::sequential);
    }
    HeaderReader reader(file);
    const FatbinEntry& first_image = module->images.front();
    const Bytes bytes = module->is_standalone ? file.bytes.slice(first_image.offset, first_image.size)
                                              : slice_fatbin(reader, file.bytes.slice_from(module->offset));
    append_all(arguments,
               {object->path, std::to_string(file.bytes.get_slice_offset(bytes)), std::to_string(bytes.size())});
  }
  return arguments;
}

std::optional<int> find_predicted_load_status(const Scenario& scenario, const LoadableModule& loadable) {
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    for (const UnloadableModule& unloadable : coverage.unloadable_modules) {
      if (coverage.object == loadable.object && unloadable.status && !unloadable.images.empty() &&
          unloadable.images[0].offset == loadable.module->images[0].offset) {
        return static_cast<int>(*unloadable.status);
      }
    }
  }
  return std::nullopt;
}

bool is_predicted_load_failure(LoadError load_error) {
  return load_error != LoadError::none && load_error != LoadError::ptx_support_unknown &&
         load_error != LoadError::unknown_image_kind;
}

// Completes "cuvet predicted ...". Empty if `step` matches the prediction.
std::optional<std::string> describe_misprediction(LoadError load_error, std::optional<int> predicted_status,
                                                  const ProbeStepRecord& step) {
  if (!is_predicted_load_failure(load_error)) {
    if (step.has_passed()) {
      return std::nullopt;
    }
    return load_error == LoadError::none ? "that it loads" : "nothing";
  }
  if (predicted_status && predicted_status != step.result.cuda_error) {
    return format("error {}", *predicted_status);
  }
  if (step.has_passed()) {
    return "that it fails";
  }
  return std::nullopt;
}

struct LoadComparison {
  size_t loaded_count = 0;
  size_t rejected_count = 0;
  std::vector<std::string> mismatches;
  /// The first module with kernels that the driver rejected although cuvet predicted no failure.
  const ProbeStepRecord* first_unexpected_failure = nullptr;
};

// `log` has one load step for each of `modules`, in order, unless the probe ended early.
LoadComparison compare_load_results(BinaryCache& binaries, const Scenario& scenario,
                                    const std::vector<LoadableModule>& modules, const ProbeLog& log) {
  const ImageSelector selector(
      *scenario.get_arch(), scenario.driver.value_or(Driver::make_newest_for_gpu(*scenario.get_arch())), scenario.jit);
  LoadComparison comparison;
  size_t module_index = 0;
  for (const ProbeStepRecord& step : log.steps) {
    if (step.result.name != probing::steps::k_load || module_index == modules.size()) {
      continue;
    }
    const LoadableModule& loadable = modules[module_index++];
    const auto& [object, module] = loadable;
    if (step.result.outcome == StepOutcome::skipped || step.failure_kind == ProbeFailureKind::timeout) {
      continue;
    }
    if (module->role != ModuleRole::explicitly_loaded &&
        !binaries.get_module_content(object->path, *module).can_contain_kernels()) {
      continue;
    }
    if (step.has_passed()) {
      ++comparison.loaded_count;
    } else {
      ++comparison.rejected_count;
    }

    const LoadError load_error = selector.select_image(*module, object->binary->toolkit_version).load_error;
    const auto misprediction = describe_misprediction(load_error, find_predicted_load_status(scenario, loadable), step);
    if (!misprediction) {
      continue;
    }
    comparison.mismatches.push_back(format("the module at offset {} of {}: cuvet predicted {}, but {}", module->offset,
                                           object->path, *misprediction,
                                           step.has_passed() ? "it loads" : step.result.detail));
    if (comparison.first_unexpected_failure == nullptr && !is_predicted_load_failure(load_error)) {
      comparison.first_unexpected_failure = &step;
    }
  }
  return comparison;
}

bool is_initialization_error(int status) {
  constexpr std::array k_statuses = {CudaStatus::stub_library,    CudaStatus::no_device,
                                     CudaStatus::invalid_device,  CudaStatus::system_not_ready,
                                     CudaStatus::driver_mismatch, CudaStatus::compat_not_supported};
  return contains_value(k_statuses, static_cast<CudaStatus>(status));
}

Finding make_driver_disagreement_finding(const Result& result, std::vector<std::string> evidence) {
  constexpr size_t k_max_evidence_lines = 8;
  if (const size_t line_count = evidence.size(); line_count > k_max_evidence_lines) {
    evidence.resize(k_max_evidence_lines);
    evidence.push_back(format("and {} more", line_count - k_max_evidence_lines));
  }
  return {
      .rule = to_string(RuleId::driver_disagrees),
      .cuda_error = result.cuda_error,
      .message =
          format("the driver and cuvet's prediction differ for {}; the driver's result takes precedence", result.path),
      .path = result.path,
      .evidence = std::move(evidence),
      .fixes = {
          {"run cuvet probe; if that passes and the file is not corrupt, the prediction is wrong: please report it"}}};
}

bool is_archive_or_container_image(const FileSystem& files, const std::string& path) {
  return files.is_directory(path) ? contains_container_image(files, path, files.list_or_empty(path))
                                  : has_archive_magic(files.read_or_empty(path, k_format_detection_size));
}

std::string get_predicted_libcuda_path(const Process& process, const TargetConfig& target_config) {
  const LibraryLookup* lookup =
      find_libcuda(process.link_map, target_config.host, target_config.gpu_selection.gpus[0].model).lookup;
  return lookup != nullptr && !lookup->candidate.path.empty() ? lookup->candidate.path : std::string(k_libcuda_soname);
}

class ModuleLoadVerifier {
public:
  ModuleLoadVerifier(AnalysisContext& context, const Environment& environment, std::chrono::milliseconds timeout)
      : m_context(context), m_environment(environment), m_timeout(timeout) {}

  void verify_result(Result& result) {
    if (result.verdict != Verdict::no_cuda && is_archive_or_container_image(m_context.get_file_system(), result.path)) {
      report_unverified(result, "--live does not support archives or container images");
      return;
    }
    if (result.parts.empty() || result.parts[0].path == result.path) {
      verify_file(result);
      return;
    }
    for (Result& part : result.parts) {
      verify_result(part);
      if (part.verdict < result.verdict) {
        result.verdict = part.verdict;
        result.cuda_error = part.cuda_error;
      }
    }
  }

  std::vector<Finding> take_findings() && { return std::move(m_findings); }

private:
  void verify_file(Result& result) {
    if (result.verdict == Verdict::no_cuda) {
      return;
    }
    if (!m_context.get_binary_cache().read(result.path).parse_error.empty()) {
      report_unverified(result, "the file cannot be parsed as a binary");
      return;
    }
    const TargetConfig target_config = make_live_target(m_context, {.environment = m_environment}).config;
    const Process& process = m_context.get_process({result.path}, target_config);
    if (!process.needs_driver) {
      return;
    }
    const std::string libcuda_path = get_predicted_libcuda_path(process, target_config);
    const std::vector<LoadableModule> modules = collect_loadable_modules(process.link_map);
    Environment environment = m_environment;
    environment["CUDA_MODULE_LOADING"] = "EAGER";

    // With more than one kind of GPU, the first probe reports how many GPUs to test.
    uint64_t gpu_count = 1;
    for (uint64_t gpu_index = 0; gpu_index < gpu_count; ++gpu_index) {
      std::vector<std::string> arguments = {libcuda_path, probing::modes::k_load, std::to_string(gpu_index)};
      append_all(arguments, format_module_extent_arguments(m_context.get_file_system(), modules));
      const ProbeLog log = run_probe_helper(get_driver_probe_binary(), std::move(arguments), environment, m_timeout);
      if (target_config.gpu_selection.gpus.size() > 1) {
        gpu_count = log.get_gpu_count();
      }
      const ProbeStepRecord* failed_step = log.find_first_failure();
      if (!log.get_observed_driver().gpu ||
          (failed_step != nullptr && failed_step->result.name == probing::steps::k_context)) {
        report_initialization_failure(result, failed_step);
      } else {
        evaluate_load_results(result, process, modules, log);
      }
    }
  }

  void report_initialization_failure(Result& result, const ProbeStepRecord* failed_step) {
    const std::string reason = failed_step != nullptr ? failed_step->result.detail : "the driver reports no GPU";
    if (result.verdict != Verdict::runs) {
      report_unverified(result, reason);
      return;
    }
    result.verdict = Verdict::fails;
    result.cuda_error = failed_step != nullptr ? failed_step->result.cuda_error : std::nullopt;
    m_findings.push_back(
        make_driver_disagreement_finding(result, {"cuvet predicted that the driver initializes, but " + reason}));
  }

  void evaluate_load_results(Result& result, const Process& process, const std::vector<LoadableModule>& modules,
                             const ProbeLog& log) {
    const ObservedDriver driver = log.get_observed_driver();
    const TargetConfig target_config =
        make_live_target(m_context, {{log.get_library_path()}, m_environment, driver}).config;
    const Gpu* gpu = find_first(target_config.gpu_selection.gpus,
                                [&](const Gpu& candidate) { return candidate.model.arch == driver.gpu->arch; });
    if (gpu == nullptr) {
      report_unverified(result, "the driver enumerates the GPUs in a different order than cuvet assumed");
      return;
    }
    BinaryCache& binaries = m_context.get_binary_cache();
    LoadComparison comparison =
        compare_load_results(binaries, resolve_scenario(binaries, process, target_config, gpu), modules, log);
    if (result.cuda_error && is_initialization_error(*result.cuda_error)) {
      comparison.mismatches.insert(comparison.mismatches.begin(),
                                   format("cuvet predicted error {}, but the driver initializes", *result.cuda_error));
    }

    if (!comparison.mismatches.empty()) {
      report_mismatches(result, std::move(comparison));
    } else if (log.steps.back().failure_kind == ProbeFailureKind::timeout) {
      report_unverified(result, log.steps.back().result.detail);
    } else {
      m_findings.push_back(
          {.rule = to_string(RuleId::driver_agrees),
           .severity = Severity::note,
           .message = format("on {}, the driver loads {} of {} and rejects {}, as predicted", gpu->model.name,
                             format_count(comparison.loaded_count, "module"), result.path, comparison.rejected_count),
           .path = result.path});
    }
  }

  void report_mismatches(Result& result, LoadComparison comparison) {
    if (comparison.first_unexpected_failure == nullptr) {
      result.verdict = Verdict::unknown;
      result.cuda_error.reset();
    } else {
      result.verdict = comparison.loaded_count > 0 ? Verdict::partial : Verdict::fails;
      result.cuda_error = comparison.first_unexpected_failure->result.cuda_error;
    }
    m_findings.push_back(make_driver_disagreement_finding(result, std::move(comparison.mismatches)));
  }

  void report_unverified(Result& result, std::string_view reason) {
    const bool is_failure_predicted = result.verdict < Verdict::unknown;
    m_findings.push_back(
        {.rule = to_string(RuleId::driver_not_asked),
         .severity = is_failure_predicted ? Severity::note : Severity::warning,
         .message = format("the modules of {} were not loaded with the driver: {}", result.path, reason),
         .path = result.path,
         .undecided = !is_failure_predicted});
    result.verdict = std::min(result.verdict, Verdict::unknown);
  }

  AnalysisContext& m_context;
  const Environment& m_environment;
  std::chrono::milliseconds m_timeout;
  std::vector<Finding> m_findings;
};

} // namespace

void verify_with_driver(AnalysisContext& context, const Environment& environment, std::chrono::milliseconds timeout,
                        Report& report) {
  ModuleLoadVerifier verifier(context, environment, timeout);
  for (Result& result : report.results) {
    verifier.verify_result(result);
  }
  std::vector<Finding> findings = std::move(verifier).take_findings();
  append_all(findings, std::move(report.findings));
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  report.findings = std::move(findings);
}

} // namespace cuvet
