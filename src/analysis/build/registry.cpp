#include "analysis/build/registry.hpp"

namespace cuvet::project {

const std::vector<BuildRule>& get_build_rules() {
  static const std::vector<BuildRule> k_rules = {
      make_toolkit_not_found_rule(),
      make_project_names_toolkit_rule(),
      make_toolkit_parts_mixed_rule(),
      make_toolkit_differs_from_torch_rule(),
      make_header_shadowed_rule(),
      make_arch_dropped_rule(),
      make_arch_unknown_to_toolkit_rule(),
      make_arch_malformed_rule(),
      make_native_without_gpu_rule(),
      make_build_32bit_rule(),
      make_host_compiler_rejected_rule(),
      make_glibc_too_new_rule(),
      make_standard_rejected_rule(),
      make_option_rejected_rule(),
      make_link_library_shadowed_rule(),
      make_link_library_removed_rule(),
      make_stubs_in_rpath_rule(),
      make_build_will_not_run_rule(),
      make_targets_need_other_toolkit_rule(),
      make_not_evaluated_rule(),
  };
  return k_rules;
}

} // namespace cuvet::project
