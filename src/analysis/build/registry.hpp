#pragma once

#include "analysis/build/rule.hpp"

namespace cuvet::project {

BuildRule make_toolkit_not_found_rule();
BuildRule make_project_names_toolkit_rule();
BuildRule make_toolkit_parts_mixed_rule();
BuildRule make_toolkit_differs_from_torch_rule();
BuildRule make_header_shadowed_rule();
BuildRule make_arch_dropped_rule();
BuildRule make_arch_unknown_to_toolkit_rule();
BuildRule make_arch_malformed_rule();
BuildRule make_native_without_gpu_rule();
BuildRule make_build_32bit_rule();
BuildRule make_host_compiler_rejected_rule();
BuildRule make_glibc_too_new_rule();
BuildRule make_standard_rejected_rule();
BuildRule make_option_rejected_rule();
BuildRule make_link_library_shadowed_rule();
BuildRule make_link_library_removed_rule();
BuildRule make_stubs_in_rpath_rule();
BuildRule make_build_will_not_run_rule();
BuildRule make_targets_need_other_toolkit_rule();
BuildRule make_not_evaluated_rule();

} // namespace cuvet::project
