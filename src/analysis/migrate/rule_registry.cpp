#include "analysis/migrate/rule_registry.hpp"

namespace cuvet::migration {

// Each is defined in the file of the same name in rules/.
MigrationRule make_texture_reference_rule();
MigrationRule make_removed_name_rule();
MigrationRule make_removed_header_rule();
MigrationRule make_device_property_rule();
MigrationRule make_symbol_string_rule();
MigrationRule make_double_atomic_add_rule();
MigrationRule make_literal_suffix_rule();
MigrationRule make_warp_mask_rule();
MigrationRule make_implicit_warp_synchrony_rule();
MigrationRule make_device_side_call_rule();
MigrationRule make_unchecked_output_rule();

const std::vector<MigrationRule>& get_migration_rules() {
  static const std::vector<MigrationRule> k_rules = {
      make_removed_header_rule(),
      make_texture_reference_rule(),
      make_device_side_call_rule(),
      make_removed_name_rule(),
      make_device_property_rule(),
      make_symbol_string_rule(),
      make_double_atomic_add_rule(),
      make_literal_suffix_rule(),
      make_warp_mask_rule(),
      make_implicit_warp_synchrony_rule(),
      make_unchecked_output_rule(),
      {RuleId::dead_build_setting,
       "A build file names an architecture, option, library or toolkit that the target CUDA version does not support. "
       "`migrate` rewrites a literal value, and reports a computed one."},
      {RuleId::passed_over, "`migrate` skipped a file: a symlink that points outside the input paths, a copy of a "
                            "toolkit header, or a file that needs changes but is outside the input paths."},
      {RuleId::cuda_error_remains, "With `--verify`: nvcc still rejects the migrated file, with a CUDA-related error."},
      {RuleId::unrelated_error, "With `--verify`: nvcc rejects the file for a reason unrelated to the CUDA version, "
                                "such as a header that is not installed. That may mask further errors."},
  };
  return k_rules;
}

} // namespace cuvet::migration
