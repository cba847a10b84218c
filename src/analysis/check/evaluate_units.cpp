#include "analysis/check/evaluate_units.hpp"

#include "analysis/check/finding_collector.hpp"
#include "analysis/check/result_summary.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"

namespace cuvet {

namespace {

// The directory or file that Python imports, derived from the path of one of the distribution's files.
std::string compute_package_path(const Distribution& distribution, const std::string& file_path) {
  if (file_path == distribution.record_path) {
    return join_path(distribution.base_directory, distribution.name);
  }
  // NVIDIA's wheels share one directory, and so do conda's packages.
  if (distribution.is_nvidia() || distribution.record_path.ends_with(".json")) {
    return distribution.record_path;
  }
  return file_path.substr(0, file_path.find('/', join_path(distribution.base_directory, "").size()));
}

/// Builds the results on one target, and passes the violations of the units that count to the collector.
class ResultTreeBuilder {
public:
  ResultTreeBuilder(const EvaluationMatrix& matrix, size_t target_index, const Target& target,
                    FindingCollector& collector)
      : m_matrix(matrix), m_units(matrix.get_units()), m_target_index(target_index), m_target(target),
        m_collector(collector) {}

  /// For the units from `begin` up to `end`.
  std::vector<Result> build(size_t begin, size_t end) const {
    std::vector<Result> results;
    while (begin < end) {
      const CheckUnit& unit = m_units[begin];
      const size_t distribution_end = find_run_end(begin, end, &CheckUnit::distribution);
      std::vector<Result> file_results = collect_file_results(begin, distribution_end);
      if (unit.distribution == nullptr || !unit.python_packages->environment->is_installed) {
        append_all(results, std::move(file_results));
      } else if (!file_results.empty()) {
        results.push_back(combine_results(compute_package_path(*unit.distribution, unit.path), m_target.format_name(),
                                          std::move(file_results)));
        results.back().package = unit.distribution->format_label();
      }
      begin = distribution_end;
    }
    return results;
  }

private:
  /// The index of the first unit whose `key` differs from that of the unit at `begin`, or `end`.
  template <typename Key>
  size_t find_run_end(size_t begin, size_t end, Key CheckUnit::* key) const {
    size_t index = begin + 1;
    while (index < end && m_units[index].*key == m_units[begin].*key) {
      ++index;
    }
    return index;
  }

  const std::vector<Evaluation>& get_evaluations(size_t unit_index) const {
    return m_matrix.get_evaluations(unit_index, m_target_index);
  }

  Result make_unit_result(size_t unit_index) const {
    std::vector<Result> gpu_results;
    std::ranges::transform(get_evaluations(unit_index), std::back_inserter(gpu_results), &Evaluation::result);
    Result result =
        gpu_results.size() == 1 ? std::move(gpu_results[0]) : combine_results(gpu_results[0].path, "", gpu_results);
    result.target = m_target.format_name();
    return result;
  }

  // The best verdict; then the fewest violations, which prefers SASS to PTX; then the oldest minimum driver.
  size_t select_best_alternative(size_t begin, size_t end) const {
    const auto compute_rank = [&](size_t unit_index) {
      const Result result = make_unit_result(unit_index);
      return std::tuple(result.verdict, -std::ssize(get_evaluations(unit_index)[0].violations),
                        -Version::parse(result.min_driver).value_or(Version()).get_major());
    };
    size_t best_index = begin;
    for (size_t index = begin + 1; index < end; ++index) {
      if (compute_rank(index) > compute_rank(best_index)) {
        best_index = index;
      }
    }
    return best_index;
  }

  std::vector<Result> collect_file_results(size_t begin, size_t end) const {
    const auto is_failure = [](const Result& result) { return result.verdict < Verdict::unknown; };
    std::vector<Result> results;
    for (size_t alternatives_end = 0; begin < end; begin = alternatives_end) {
      const CheckUnit& unit = m_units[begin];
      alternatives_end =
          unit.alternative_group.empty() ? begin + 1 : find_run_end(begin, end, &CheckUnit::alternative_group);
      // Once a package fails, notes about its optional files add nothing.
      if (unit.is_optional && unit.distribution != nullptr && std::ranges::any_of(results, is_failure)) {
        continue;
      }
      const size_t unit_index = select_best_alternative(begin, alternatives_end);
      for (const Evaluation& evaluation : get_evaluations(unit_index)) {
        for (const RuleViolation& violation : evaluation.violations) {
          m_collector.add(unit_index, m_target_index, evaluation, violation, m_target);
        }
      }
      if (unit.is_optional) {
        continue;
      }
      Result result = make_unit_result(unit_index);
      if (alternatives_end - begin > 1) {
        result.assumptions.push_back(format("its package selects {} from {} alternative builds",
                                            get_file_name(result.path), alternatives_end - begin));
      }
      if (result.verdict != Verdict::no_cuda || unit.python_packages == nullptr) {
        results.push_back(std::move(result));
      }
    }
    return results;
  }

  const EvaluationMatrix& m_matrix;
  const std::vector<CheckUnit>& m_units;
  size_t m_target_index;
  const Target& m_target;
  FindingCollector& m_collector;
};

} // namespace

std::vector<Finding> evaluate_units(AnalysisContext& context, const std::vector<std::vector<CheckUnit>>& unit_groups,
                                    const std::vector<Target>& targets, const UnitResultsHandler& handle_results) {
  std::vector<CheckUnit> units;
  for (const std::vector<CheckUnit>& group : unit_groups) {
    append_all(units, group);
  }
  std::vector<TargetConfig> target_configs;
  target_configs.reserve(targets.size());
  std::ranges::transform(targets, std::back_inserter(target_configs), &Target::config);
  EvaluationMatrix matrix(context, std::move(units), std::move(target_configs));

  FindingCollector collector(context.get_binary_cache());
  size_t begin = 0;
  for (size_t group_index = 0; group_index < unit_groups.size(); ++group_index) {
    const size_t end = begin + unit_groups[group_index].size();
    for (size_t target_index = 0; target_index < targets.size(); ++target_index) {
      const ResultTreeBuilder builder(matrix, target_index, targets[target_index], collector);
      handle_results(group_index, target_index, builder.build(begin, end));
    }
    begin = end;
  }
  return std::move(collector).finalize_with_fixes(matrix);
}

} // namespace cuvet
