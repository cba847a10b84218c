#include "analysis/live/failure_cause.hpp"

#include "analysis/check/capture_snapshot.hpp"
#include "analysis/check/evaluation_matrix.hpp"
#include "analysis/check/result_summary.hpp"
#include "analysis/live/call_status.hpp"
#include "diagnostics/rule_id.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/os/memory_file.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::optional<int> get_predicted_status(const RuleViolation& violation) {
  return violation.status ? to_current_error_code(violation.status->name) : std::nullopt;
}

bool applies_to_stage(const RuleViolation& violation, FailureStage stage) {
  if (violation.get_severity() != Severity::error) {
    return false;
  }
  const std::optional<int> status = get_predicted_status(violation);
  const bool is_about_device_code = status && is_device_code_error(*status);
  switch (stage) {
  case FailureStage::dynamic_linking:
    return violation.rule == RuleId::library_missing || violation.rule == RuleId::library_broken ||
           violation.rule == RuleId::symbol_missing;
  case FailureStage::initialization:
    return !is_about_device_code && (status || violation.rule == RuleId::libcuda_missing);
  case FailureStage::module_loading: return is_about_device_code;
  case FailureStage::crash: return violation.rule == RuleId::ptx_compiler_missing;
  case FailureStage::execution: break;
  }
  return false;
}

// Prefers a violation that predicts `failure.status`.
const RuleViolation* find_matching_violation(const RuleViolations& violations, const FailureContext& failure) {
  const auto matches_stage = [&](const RuleViolation& violation) { return applies_to_stage(violation, failure.stage); };
  const RuleViolation* exact_match = find_first(violations, [&](const RuleViolation& violation) {
    return matches_stage(violation) && violation.status && get_predicted_status(violation) == failure.status;
  });
  return exact_match != nullptr ? exact_match : find_first(violations, matches_stage);
}

std::optional<PredictedFailure> predict_unit_failure(AnalysisContext& context, const CheckUnit& unit,
                                                     const TargetConfig& target_config, const FailureContext& failure) {
  EvaluationMatrix matrix(context, {unit},
                          {apply_loaded_libraries(context, unit, target_config, failure.process.loaded_libraries)});
  const std::vector<Evaluation>& evaluations = matrix.get_evaluations(0, 0);
  const std::optional<GpuModel>& observed_gpu = failure.process.driver.gpu;
  for (size_t gpu_index = 0; gpu_index < evaluations.size(); ++gpu_index) {
    const RuleViolation* match = find_matching_violation(evaluations[gpu_index].violations, failure);
    if (match == nullptr ||
        (observed_gpu && target_config.gpu_selection.gpus.at(gpu_index).model.arch != observed_gpu->arch)) {
      continue;
    }
    RuleViolation violation = *match;
    if (!failure.is_rebuildable) {
      remove_rebuild_candidates(violation);
    }
    PredictedFailure prediction{make_finding(violation, /*target=*/""), violation.verdict, violation.cause};
    prediction.finding.fixes = matrix.verify_fixes(0, 0, evaluations[gpu_index], violation);
    return prediction;
  }
  return std::nullopt;
}

// The rules identify a binary by its path, but the path of a MemoryFile means nothing to the user.
void replace_memory_file_path(PredictedFailure& prediction, const std::string& path) {
  const auto replace_path = [&](std::string& text) { text = replace_all(text, path, "the module"); };
  Finding& finding = prediction.finding;
  replace_path(prediction.cause);
  replace_path(finding.message);
  for (std::string& line : finding.evidence) {
    replace_path(line);
  }
  for (Fix& fix : finding.fixes) {
    replace_path(fix.summary);
  }
  if (finding.path == path) {
    finding.path.clear();
  }
}

// Also removes the unverified fixes, since installing a driver does not help a machine with no GPU.
void annotate_missing_gpu(Finding& finding) {
  std::erase_if(finding.fixes, [](const Fix& fix) { return fix.basis != Basis::verified; });
  finding.evidence.emplace_back("this machine has no NVIDIA GPU");
  finding.fixes.push_back({"run it on a machine with an NVIDIA GPU and its driver; in a container, pass the GPU in"});
}

std::optional<PredictedFailure> predict_failure_on_target(AnalysisContext& context, const LiveTarget& target,
                                                          const FailureContext& failure) {
  if (failure.stage == FailureStage::execution) {
    return std::nullopt;
  }
  std::vector<std::string> paths = failure.candidate_paths;
  std::optional<MemoryFile> image_file;
  if (!failure.image_bytes.empty()) {
    image_file.emplace(failure.image_bytes);
    paths.insert(paths.begin(), image_file->get_path());
  }
  if (failure.stage == FailureStage::initialization) {
    paths.emplace_back(k_generic_program_path);
  }

  TargetConfig target_config = target.config;
  for (const std::string& path : paths) {
    const CheckUnit unit{path};
    if (path == k_generic_program_path) {
      target_config.recorded_system =
          capture_snapshot(context.get_binary_cache(), context.get_system_loaders(), target_config.host,
                           target_config.environment, SnapshotLibraryScope::drivers_only)
              .recorded_system;
    } else if (!context.resolve_dependencies(unit, target_config).needs_driver) {
      continue;
    }
    std::optional<PredictedFailure> prediction = predict_unit_failure(context, unit, target_config, failure);
    if (!prediction) {
      continue;
    }
    if (image_file) {
      replace_memory_file_path(*prediction, image_file->get_path());
    }
    if (target.has_placeholder_gpu && failure.stage == FailureStage::initialization) {
      annotate_missing_gpu(prediction->finding);
    }
    return prediction;
  }
  return std::nullopt;
}

Finding explain_failure_from_tables(const FailureContext& failure, std::string message) {
  const std::vector<const ErrorCause*> causes =
      find_call_failure_causes(failure.api_function, failure.status.value_or(0));
  if (causes.empty()) {
    return make_call_failed_finding(failure.status, std::move(message));
  }
  Finding finding{.rule = to_string(causes[0]->id), .message = std::move(message)};
  for (const ErrorCause* cause : causes) {
    finding.evidence.push_back(format("{}{}", finding.evidence.empty() ? "" : "alternatively: ", cause->message));
    if (failure.is_rebuildable || !cause->is_fix_rebuild) {
      finding.fixes.push_back({std::string(cause->fix)});
    }
  }
  return finding;
}

} // namespace

std::optional<PredictedFailure> predict_failure(AnalysisContext& context, const FailureContext& failure) {
  return predict_failure_on_target(context, make_live_target(context, failure.process), failure);
}

Finding apply_observed_failure(PredictedFailure prediction, std::string message) {
  Finding finding = std::move(prediction.finding);
  finding.message = std::move(message);
  if (!prediction.cause.empty()) {
    finding.evidence.insert(finding.evidence.begin(), std::move(prediction.cause));
  }
  return finding;
}

Finding explain_failure(AnalysisContext& context, const FailureContext& failure, std::string message) {
  const LiveTarget target = make_live_target(context, failure.process);
  if (auto prediction = predict_failure_on_target(context, target, failure)) {
    return apply_observed_failure(std::move(*prediction), std::move(message));
  }
  if (target.has_placeholder_gpu && failure.status == static_cast<int>(CudaStatus::no_device)) {
    return make_no_gpu_finding(std::move(message));
  }
  return explain_failure_from_tables(failure, std::move(message));
}

void remove_rebuild_candidates(RuleViolation& violation) {
  std::erase_if(violation.fix_candidates, [](const FixCandidate& candidate) { return candidate.is_rebuild(); });
}

Finding make_no_gpu_finding(std::string message) {
  Finding finding{.rule = to_string(RuleId::no_gpu), .message = std::move(message)};
  annotate_missing_gpu(finding);
  return finding;
}

Finding make_failure_finding(const ErrorCause& cause, std::string message) {
  return {.rule = to_string(cause.id),
          .message = std::move(message),
          .evidence = {std::string(cause.message)},
          .fixes = {{std::string(cause.fix)}}};
}

Finding make_call_failed_finding(std::optional<int> status, std::string message) {
  Finding finding{.rule = to_string(RuleId::call_failed), .message = std::move(message)};
  if (status.value_or(0) != 0 && !get_error_code_description(*status).empty()) {
    finding.evidence.emplace_back(get_error_code_description(*status));
  }
  return finding;
}

} // namespace cuvet
