#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/explain/log_patterns.hpp"
#include "analysis/live/live_target.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// When a failure occurred, which selects the rules of `check` that may explain it.
enum class FailureStage : uint8_t {
  /// No rule applies: CUDA was initialized and the device code was loaded.
  execution,
  /// The rules about failures of ld.so.
  dynamic_linking,
  /// The rules about the machine and its libraries.
  initialization,
  /// The rules about device code.
  module_loading,
  /// The rules about crashes, which have no status.
  crash,
};

/// What is known about a failure.
struct FailureContext {
  FailureStage stage = FailureStage::execution;
  std::string api_function;
  /// In the current numbering.
  std::optional<int> status;
  /// The files to evaluate, the most likely first.
  std::vector<std::string> candidate_paths;
  /// Device code that exists only in memory. It is evaluated before `candidate_paths`.
  std::string image_bytes;
  ObservedProcess process;
  /// False for cuvet's own probes. Fixes that recompile the program are then omitted.
  bool is_rebuildable = true;
};

/// A finding of `check`, with the fields of its RuleViolation that Finding lacks.
struct PredictedFailure {
  Finding finding;
  Verdict verdict = Verdict::fails;
  /// Empty if the cause is in `finding.evidence`.
  std::string cause;
};

/// The first error that the rules of `check` find for `failure.stage`, with its verified fixes.
std::optional<PredictedFailure> predict_failure(AnalysisContext& context, const FailureContext& failure);
/// Replaces the predicted message with `message`, which describes what happened, and moves the cause to the evidence.
Finding apply_observed_failure(PredictedFailure prediction, std::string message);

/// The first line of evidence is the cause. It comes from the rules of `check`, or else from the tables in data/.
Finding explain_failure(AnalysisContext& context, const FailureContext& failure, std::string message);

/// Removes the fix candidates that recompile the program.
void remove_rebuild_candidates(RuleViolation& violation);

Finding make_no_gpu_finding(std::string message);
Finding make_failure_finding(const ErrorCause& cause, std::string message);
/// For a failure with no known cause.
Finding make_call_failed_finding(std::optional<int> status, std::string message);

} // namespace cuvet
