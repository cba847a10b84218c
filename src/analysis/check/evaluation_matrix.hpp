#pragma once

#include "analysis/check/analysis_context.hpp"

#include <map>
#include <vector>

namespace cuvet {

/// The evaluation of each unit on each target, against which fixes are verified.
class EvaluationMatrix {
public:
  EvaluationMatrix(AnalysisContext& context, std::vector<CheckUnit> units, std::vector<TargetConfig> target_configs);

  const std::vector<CheckUnit>& get_units() const { return m_units; }
  const std::vector<Evaluation>& get_evaluations(size_t unit_index, size_t target_index) const {
    return m_evaluations[unit_index * m_target_configs.size() + target_index];
  }

  /// The candidates that remove `violation` from `evaluation`, and cause no new violation in any unit.
  std::vector<Fix> verify_fixes(size_t unit_index, size_t target_index, const Evaluation& evaluation,
                                const RuleViolation& violation);

private:
  TargetConfig apply_override(size_t target_index, const ScenarioOverride& scenario_override) const;
  bool has_regression(size_t unit_index, size_t target_index, const TargetConfig& target_config);
  bool has_any_regression(size_t target_index, const ScenarioOverride& scenario_override);

  AnalysisContext& m_context;
  std::vector<CheckUnit> m_units;
  std::vector<TargetConfig> m_target_configs;
  std::vector<std::vector<Evaluation>> m_evaluations;
  /// For each loaded file, the units that a rebuild of it affects.
  std::map<const Binary*, std::vector<size_t>> m_unit_indexes_by_binary;
  MemoizedMap<std::pair<size_t, ScenarioOverride>, bool> m_regression_cache;
};

} // namespace cuvet
