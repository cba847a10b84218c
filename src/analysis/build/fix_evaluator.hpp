#pragma once

// Decides the Basis of each fix of `build` and `flags`, by evaluating the rules again with the fix applied.

#include "analysis/build/rule_evaluation.hpp"
#include "analysis/build/scenario_resolver.hpp"

#include <map>
#include <tuple>

namespace cuvet::project {

/// The part of a violation that is compared before and after a fix.
struct ViolationSummary {
  ViolationKey key;
  Severity severity = Severity::error;
  bool is_inconclusive = false;
};

using ViolationSummaries = std::vector<ViolationSummary>;

ViolationSummaries summarize_violations(const std::vector<EvaluatedViolation>& results);

/// Maps the index of each scenario that has a finding to the key of its violation.
using ViolationOccurrences = std::map<size_t, ViolationKey>;

class BuildFixEvaluator {
public:
  /// `baselines` has the violations of each of `scenarios` without any fix.
  BuildFixEvaluator(BuildScenarioResolver& resolver, const std::vector<BuildScenario>& scenarios,
                    const std::vector<ViolationSummaries>& baselines)
      : m_resolver(resolver), m_scenarios(scenarios), m_baselines(baselines) {}

  /// Converts the candidates of `violation` to fixes. A fix is `verified` or `modelled` if it resolves each of
  /// `occurrences` and causes no new error. It is omitted if it causes a new error and resolves none.
  std::vector<Fix> evaluate_fixes(const BuildRuleViolation& violation, const ViolationOccurrences& occurrences);

private:
  enum class Outcome : uint8_t { confirmed, unconfirmed, harmful };

  /// The CUDA version, installation, driver branch, target index and scenario index.
  using CacheKey = std::tuple<std::optional<Version>, const ToolkitInstallation*, std::optional<Version>,
                              std::optional<size_t>, size_t>;

  Outcome evaluate_override(const BuildOverride& change, Severity severity, const ViolationOccurrences& occurrences);
  ViolationSummaries evaluate_scenario(size_t scenario_index, const BuildOverride& change,
                                       std::optional<size_t> target_index, bool has_violation);
  bool consume_budget(size_t cost);

  BuildScenarioResolver& m_resolver;
  const std::vector<BuildScenario>& m_scenarios;
  const std::vector<ViolationSummaries>& m_baselines;
  /// The results for unedited commands. Many findings propose the same toolkit or driver.
  std::map<CacheKey, ViolationSummaries> m_cache;
  /// The number of flags that may still be evaluated. It bounds the time for a project with thousands of findings,
  /// whose remaining fixes are `suggested`.
  size_t m_remaining_budget = 500'000;
};

/// For `cuvet flags`: `modelled` if a build for `archs` runs on all `targets` with each of `cuda_versions`.
Basis evaluate_architecture_fix(const std::vector<TargetGpu>& targets, const std::vector<Arch>& archs,
                                const std::vector<Version>& cuda_versions);

} // namespace cuvet::project
