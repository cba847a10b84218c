#include "analysis/check/rules/registry.hpp"

#include "analysis/check/targets.hpp"
#include "util/algorithms.hpp"

namespace cuvet {
namespace {

// Rules without an assigned layer default to StackLayer::runtime.
Rule assign_stack_layer(StackLayer layer, Rule rule) {
  rule.layer = layer;
  return rule;
}

bool is_rule_in_scope(const Rule& rule, const Process& process) {
  if (rule.scope == RuleScope::host_only && !process.is_generic_program()) {
    return false;
  }
  return rule.scope == RuleScope::including_metadata || !process.is_metadata_only;
}

} // namespace

RuleViolation* find_by_discriminator(RuleViolations& violations, std::string_view discriminator) {
  return find_first(violations,
                    [&](const RuleViolation& violation) { return violation.discriminator == discriminator; });
}

Severity RuleViolation::get_severity() const {
  if (verdict < Verdict::unknown) {
    return Severity::error;
  }
  return verdict == Verdict::unknown || is_warning ? Severity::warning : Severity::note;
}

const std::vector<Rule>& get_check_rules() {
  static const std::vector<Rule> k_rules = {
      make_unreadable_input_rule(),
      assign_stack_layer(StackLayer::kernel_module, make_no_driver_for_macos_rule()),
      make_entry_point_missing_rule(),
      assign_stack_layer(StackLayer::kernel_module, make_image_demands_driver_rule()),
      make_cpu_only_torch_rule(),
      make_loader_missing_rule(),
      make_packages_overwrite_rule(),
      make_package_library_hidden_rule(),
      make_torch_extension_mismatch_rule(),
      make_library_not_on_path_rule(),
      make_library_missing_rule(),
      make_library_broken_rule(),
      make_symbol_missing_rule(),
      make_optional_library_missing_rule(),
      assign_stack_layer(StackLayer::gpu, make_no_gpu_rule()),
      assign_stack_layer(StackLayer::gpu, make_gpu_not_in_container_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_driver_lacks_gpu_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_module_flavour_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_module_not_built_rule()),
      assign_stack_layer(StackLayer::gpu, make_gpu_held_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_secure_boot_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_kernel_module_missing_rule()),

      assign_stack_layer(StackLayer::libcuda, make_libcuda_missing_rule()),
      assign_stack_layer(StackLayer::libcuda, make_libcuda_stub_rule()),
      assign_stack_layer(StackLayer::libcuda, make_libcuda_mismatch_rule()),
      make_runtime_too_new_rule(),
      assign_stack_layer(StackLayer::kernel_module, make_device_node_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_fabric_manager_rule()),

      assign_stack_layer(StackLayer::gpu, make_gpus_hidden_rule()),
      assign_stack_layer(StackLayer::gpu, make_gpus_missing_rule()),
      assign_stack_layer(StackLayer::kernel_module, make_module_out_of_step_rule()),
      assign_stack_layer(StackLayer::libcuda, make_driver_file_rule()),
      make_two_installers_rule(),
      make_driver_variable_rule(),
      assign_stack_layer(StackLayer::gpu, make_mixed_gpus_rule()),
      make_toolkits_disagree_rule(),
      make_toolkit_unfit_rule(),
      make_known_faulty_pair_rule(),
      make_library_drops_gpu_rule(),
      make_torch_predates_gpu_rule(),
      assign_stack_layer(StackLayer::device_code, make_no_code_for_gpu_rule()),
      assign_stack_layer(StackLayer::device_code, make_jit_forced_rule()),
      assign_stack_layer(StackLayer::device_code, make_jit_disabled_rule()),
      assign_stack_layer(StackLayer::libcuda, make_ptx_compiler_missing_rule()),
      assign_stack_layer(StackLayer::device_code, make_ptx_too_new_rule()),
      assign_stack_layer(StackLayer::device_code, make_zstd_needs_newer_driver_rule()),
      assign_stack_layer(StackLayer::device_code, make_cubin_too_new_rule()),
      assign_stack_layer(StackLayer::device_code, make_unreadable_device_code_rule()),
      make_version_unknown_rule(),
      make_library_predates_gpu_rule(),
      make_dependency_may_drop_gpu_rule(),
      make_nvrtc_newer_than_driver_rule(),
      assign_stack_layer(StackLayer::gpu, make_gpu_without_32bit_rule()),
      make_preload_ignored_rule(),
      assign_stack_layer(StackLayer::device_code, make_specialised_kernels_rule()),
      assign_stack_layer(StackLayer::device_code, make_runs_from_ptx_rule()),
      make_minor_version_compatibility_rule(),
      make_cuda_majors_mixed_rule(),
  };
  return k_rules;
}

RuleViolations evaluate_rules(const Scenario& scenario) {
  if (!is_target_applicable(scenario)) {
    return {};
  }
  RuleViolations violations;
  std::vector<RuleId> subsumed_rules;
  for (const Rule& rule : get_check_rules()) {
    if (!is_rule_in_scope(rule, scenario.process) || contains_value(subsumed_rules, rule.id)) {
      continue;
    }
    for (RuleViolation& violation : rule.find_violations(scenario)) {
      violation.rule = rule.id;
      violation.layer = rule.layer;
      if (violation.get_severity() != Severity::note) {
        append_all(subsumed_rules, rule.subsumed_rules);
      }
      violations.push_back(std::move(violation));
    }
  }
  // Notes describe how a program runs, so they do not apply to one that fails.
  if (std::ranges::find(violations, Verdict::fails, &RuleViolation::verdict) != violations.end()) {
    std::erase_if(violations,
                  [](const RuleViolation& violation) { return violation.get_severity() == Severity::note; });
  }
  return violations;
}

} // namespace cuvet
