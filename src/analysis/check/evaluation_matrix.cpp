#include "analysis/check/evaluation_matrix.hpp"

#include "util/algorithms.hpp"
#include "util/parallel.hpp"

#include <span>

namespace cuvet {
namespace {

bool is_same_violation(const RuleViolation& first, const RuleViolation& second) {
  return first.rule == second.rule && first.path == second.path && first.discriminator == second.discriminator;
}

// Searches the evaluation at `gpu_index`, or all of them if an override changed the number of visible GPUs.
bool has_violation(const std::vector<Evaluation>& evaluations, size_t gpu_index, size_t gpu_count,
                   const RuleViolation& expected) {
  const std::span<const Evaluation> all = evaluations;
  return std::ranges::any_of(
      all.size() == gpu_count ? all.subspan(gpu_index, 1) : all, [&](const Evaluation& evaluation) {
        return std::ranges::any_of(evaluation.violations,
                                   [&](const RuleViolation& other) { return is_same_violation(other, expected); });
      });
}

// A rebuild must not introduce JIT compilation where the unit ran, so there a new note counts too.
bool has_new_violation(const std::vector<Evaluation>& before, const std::vector<Evaluation>& after, bool is_rebuild) {
  for (size_t gpu_index = 0; gpu_index < after.size(); ++gpu_index) {
    const bool includes_notes = is_rebuild && before.at(gpu_index).result.verdict == Verdict::runs;
    for (const RuleViolation& violation : after[gpu_index].violations) {
      if ((includes_notes || violation.get_severity() != Severity::note) &&
          !has_violation(before, gpu_index, after.size(), violation)) {
        return true;
      }
    }
  }
  return false;
}

Basis classify_fix(const FixCandidate& candidate, const TargetConfig& target_config) {
  if (!candidate.scenario_override) {
    return Basis::suggested;
  }
  const bool relies_on_tables =
      candidate.scenario_override->driver_version || candidate.is_rebuild() || target_config.host.is_remote;
  return relies_on_tables ? Basis::modelled : Basis::verified;
}

} // namespace

EvaluationMatrix::EvaluationMatrix(AnalysisContext& context, std::vector<CheckUnit> units,
                                   std::vector<TargetConfig> target_configs)
    : m_context(context), m_units(std::move(units)), m_target_configs(std::move(target_configs)),
      m_evaluations(m_units.size() * m_target_configs.size()) {
  run_in_parallel(m_evaluations.size(), [&](size_t index) {
    m_evaluations[index] =
        m_context.evaluate(m_units[index / m_target_configs.size()], m_target_configs[index % m_target_configs.size()]);
  });
  for (size_t unit_index = 0; unit_index < m_units.size(); ++unit_index) {
    for (const LoadedObject& object :
         m_context.get_process(m_units[unit_index], m_target_configs[0]).link_map.objects) {
      m_unit_indexes_by_binary[object.binary].push_back(unit_index);
    }
  }
}

TargetConfig EvaluationMatrix::apply_override(size_t target_index, const ScenarioOverride& scenario_override) const {
  const TargetConfig& before = m_target_configs[target_index];
  TargetConfig after = TargetConfig::create(before.host, before.environment, before.recorded_system, scenario_override);
  after.container = before.container;
  after.contents_result = before.contents_result;
  return after;
}

bool EvaluationMatrix::has_regression(size_t unit_index, size_t target_index, const TargetConfig& target_config) {
  return has_new_violation(get_evaluations(unit_index, target_index),
                           m_context.evaluate(m_units[unit_index], target_config), target_config.rebuild.has_value());
}

// A rebuild affects the units that load the file, on every target. Any other override affects every unit on one target.
bool EvaluationMatrix::has_any_regression(size_t target_index, const ScenarioOverride& scenario_override) {
  if (!scenario_override.rebuild) {
    const TargetConfig target_config = apply_override(target_index, scenario_override);
    for (size_t unit_index = 0; unit_index < m_units.size(); ++unit_index) {
      if (has_regression(unit_index, target_index, target_config)) {
        return true;
      }
    }
    return false;
  }
  const auto entry = m_unit_indexes_by_binary.find(&m_context.get_binary_cache().read(scenario_override.rebuild->path));
  if (entry == m_unit_indexes_by_binary.end()) {
    return false;
  }
  const std::vector<size_t>& unit_indexes = entry->second;
  for (size_t other = 0; other < m_target_configs.size(); ++other) {
    const TargetConfig target_config = apply_override(other, scenario_override);
    if (std::ranges::any_of(unit_indexes,
                            [&](size_t unit_index) { return has_regression(unit_index, other, target_config); })) {
      return true;
    }
  }
  return false;
}

std::vector<Fix> EvaluationMatrix::verify_fixes(size_t unit_index, size_t target_index, const Evaluation& evaluation,
                                                const RuleViolation& violation) {
  const std::vector<Evaluation>& before = get_evaluations(unit_index, target_index);
  const auto resolves_violation = [&](const ScenarioOverride& scenario_override) {
    const std::vector<Evaluation> after =
        m_context.evaluate(m_units[unit_index], apply_override(target_index, scenario_override));
    const auto gpu_index = static_cast<size_t>(&evaluation - before.data());
    return !has_violation(after, gpu_index, before.size(), violation) &&
           !m_regression_cache.get({scenario_override.rebuild ? 0 : target_index, scenario_override},
                                   [&] { return has_any_regression(target_index, scenario_override); });
  };

  std::vector<Fix> fixes;
  bool group_has_fix = false;
  for (const FixCandidate& candidate : violation.fix_candidates) {
    if (candidate.is_fallback && group_has_fix) {
      continue;
    }
    const auto& scenario_override = candidate.scenario_override;
    group_has_fix = !scenario_override || resolves_violation(*scenario_override);
    if (group_has_fix) {
      fixes.push_back({candidate.summary, candidate.command, classify_fix(candidate, m_target_configs[target_index])});
    }
  }
  return fixes;
}

} // namespace cuvet
