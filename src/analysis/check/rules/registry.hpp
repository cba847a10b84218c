#pragma once

#include "analysis/check/rules/rule.hpp"

namespace cuvet {

Rule make_unreadable_input_rule();
Rule make_no_driver_for_macos_rule();
Rule make_entry_point_missing_rule();
Rule make_image_demands_driver_rule();
Rule make_cpu_only_torch_rule();
Rule make_loader_missing_rule();
Rule make_packages_overwrite_rule();
Rule make_package_library_hidden_rule();
Rule make_torch_extension_mismatch_rule();
Rule make_library_not_on_path_rule();
Rule make_library_missing_rule();
Rule make_library_broken_rule();
Rule make_symbol_missing_rule();
Rule make_optional_library_missing_rule();
Rule make_no_gpu_rule();
Rule make_gpu_not_in_container_rule();
Rule make_driver_lacks_gpu_rule();
Rule make_module_flavour_rule();
Rule make_module_not_built_rule();
Rule make_gpu_held_rule();
Rule make_secure_boot_rule();
Rule make_kernel_module_missing_rule();
Rule make_libcuda_missing_rule();
Rule make_libcuda_stub_rule();
Rule make_libcuda_mismatch_rule();
Rule make_runtime_too_new_rule();
Rule make_device_node_rule();
Rule make_fabric_manager_rule();
Rule make_gpus_hidden_rule();
Rule make_gpus_missing_rule();
Rule make_module_out_of_step_rule();
Rule make_driver_file_rule();
Rule make_two_installers_rule();
Rule make_driver_variable_rule();
Rule make_mixed_gpus_rule();
Rule make_toolkits_disagree_rule();
Rule make_toolkit_unfit_rule();
Rule make_known_faulty_pair_rule();
Rule make_library_drops_gpu_rule();
Rule make_torch_predates_gpu_rule();
Rule make_no_code_for_gpu_rule();
Rule make_jit_forced_rule();
Rule make_jit_disabled_rule();
Rule make_ptx_compiler_missing_rule();
Rule make_ptx_too_new_rule();
Rule make_zstd_needs_newer_driver_rule();
Rule make_cubin_too_new_rule();
Rule make_unreadable_device_code_rule();
Rule make_version_unknown_rule();
Rule make_library_predates_gpu_rule();
Rule make_dependency_may_drop_gpu_rule();
Rule make_nvrtc_newer_than_driver_rule();
Rule make_gpu_without_32bit_rule();
Rule make_preload_ignored_rule();
Rule make_specialised_kernels_rule();
Rule make_runs_from_ptx_rule();
Rule make_minor_version_compatibility_rule();
Rule make_cuda_majors_mixed_rule();

/// Also used for inputs that never become a Scenario, such as a directory that cannot be listed.
RuleViolation make_unreadable_input_violation(const std::string& path, std::string_view cause);

} // namespace cuvet
