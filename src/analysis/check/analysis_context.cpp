#include "analysis/check/analysis_context.hpp"

#include "analysis/check/result_summary.hpp"
#include "analysis/check/scenario/python_host.hpp"
#include "analysis/check/stack_status.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// Only these variables affect the library search, so environments that differ in others share a cached Process.
Environment filter_loader_variables(const Environment& environment) {
  Environment variables;
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "PATH",
                           "NVIDIA_DRIVER_CAPABILITIES"}) {
    if (const std::string* value = find_env_variable(environment, name)) {
      variables[name] = *value;
    }
  }
  return variables;
}

// An optional unit does not affect the verdict, so only its first error is reported, as a note.
RuleViolations reduce_violations_to_note(const CheckUnit& unit, const RuleViolations& violations) {
  const RuleViolation* error = find_first(
      violations, [](const RuleViolation& violation) { return violation.get_severity() == Severity::error; });
  if (error == nullptr) {
    const auto unreadable = std::ranges::find(violations, RuleId::unreadable_input, &RuleViolation::rule);
    if (unreadable == violations.end()) {
      return {};
    }
    return {{.message = unreadable->message + "; the file is optional",
             .path = unreadable->path,
             .is_target_independent = true,
             .rule = unreadable->rule,
             .cause = unreadable->cause}};
  }
  const char* reason =
      unit.python_packages != nullptr ? ", but its package can do without it" : ", but nothing here loads it";
  return {{.message = error->message + reason, .path = unit.path, .rule = error->rule}};
}

void annotate_owning_package(const Process& process, RuleViolation& violation) {
  if (const Distribution* owner = process.find_owner(violation.path); owner != nullptr && violation.package.empty()) {
    violation.package = owner->format_label();
    if (violation.get_severity() != Severity::note && process.python->environment->is_installed) {
      violation.evidence.push_back(format("{} belongs to {}", get_file_name(violation.path), violation.package));
    }
  }
}

} // namespace

AnalysisContext::AnalysisContext(const std::optional<std::string>& root, const ProgressObserver& on_progress)
    : AnalysisContext(root ? make_rooted_file_system(make_real_file_system(), *root) : make_real_file_system(),
                      {std::make_shared<ProgressTracker>(on_progress)}) {}

AnalysisContext::AnalysisContext(std::shared_ptr<const FileSystem> files, MountContext mount_context)
    : m_mount_context(std::move(mount_context)), m_file_system(std::move(files)), m_binary_cache(*m_file_system),
      m_system_loaders(m_binary_cache) {}

Process AnalysisContext::load_process(const CheckUnit& unit, const TargetConfig& target_config, ResolutionDepth depth) {
  Environment variables = filter_loader_variables(target_config.environment);
  if (const std::string& directory = m_mount_context.library_directory; !directory.empty()) {
    std::string& search_path = variables["LD_LIBRARY_PATH"];
    search_path = search_path.empty() ? directory : directory + ":" + search_path;
  }
  LoadContext load_context{std::move(variables),
                           target_config.container != nullptr ||
                               (!target_config.host.is_synthetic && !target_config.recorded_system),
                           target_config.recorded_system.get(), unit.sibling_libraries};
  if (target_config.container != nullptr) {
    load_context.injection =
        target_config.container->compute_injection(target_config.host.kernel_driver, target_config.environment);
  }
  if (unit.python_packages != nullptr && !unit.is_metadata_only) {
    add_python_host(m_binary_cache, unit, load_context);
  }
  Process process = unit.is_metadata_only
                        ? make_metadata_process(unit.path)
                        : resolve_process(m_binary_cache, m_system_loaders, load_context, unit.path, depth);
  if (unit.python_packages != nullptr && depth == ResolutionDepth::full) {
    process.python = collect_python_package_usage(m_binary_cache, unit, process);
  }
  return process;
}

Process AnalysisContext::resolve_dependencies(const CheckUnit& unit, const TargetConfig& target_config) {
  return load_process(unit, target_config, ResolutionDepth::dependencies_only);
}

const Process& AnalysisContext::get_process(const CheckUnit& unit, const TargetConfig& target_config) {
  const bool uses_compat = target_config.container != nullptr &&
                           target_config.container->uses_compat_libcuda(target_config.host.kernel_driver);
  return m_process_cache.get({unit.path, unit.sibling_libraries, unit.python_packages, target_config.host.is_synthetic,
                              uses_compat, target_config.recorded_system.get(),
                              filter_loader_variables(target_config.environment)},
                             [&] { return load_process(unit, target_config, ResolutionDepth::full); });
}

std::vector<Evaluation> AnalysisContext::evaluate(const CheckUnit& unit, const TargetConfig& target_config) {
  const Process& process = get_process(unit, target_config);
  const std::vector<Gpu>& gpus = target_config.gpu_selection.gpus;
  std::vector<Evaluation> evaluations;
  const size_t evaluation_count = process.needs_driver && !gpus.empty() ? gpus.size() : 1;
  for (size_t gpu_index = 0; gpu_index < evaluation_count; ++gpu_index) {
    const Scenario scenario =
        resolve_scenario(m_binary_cache, process, target_config, gpus.empty() ? nullptr : &gpus[gpu_index]);
    RuleViolations violations = evaluate_rules(scenario);
    if (unit.is_optional) {
      violations = reduce_violations_to_note(unit, violations);
    }
    for (RuleViolation& violation : violations) {
      annotate_owning_package(process, violation);
    }
    Result result = summarize_scenario(scenario, violations);
    if (target_config.include_details) {
      result.chain = build_stack_status(scenario, violations);
    }
    evaluations.push_back({std::move(result), std::move(violations), scenario.get_display_name()});
  }
  return evaluations;
}

} // namespace cuvet
