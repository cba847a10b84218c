#pragma once

#include "diagnostics/rule_id.hpp"

#include <string_view>
#include <vector>

namespace cuvet::migration {

class SourceEditor;

/// Detects one kind of obsolete construct, and rewrites it or reports it.
struct MigrationRule {
  RuleId id;
  /// The source of the rule's entry in docs/rules.md.
  std::string_view description;
  /// Null for a rule that does not apply to individual source files.
  void (*apply)(SourceEditor&) = nullptr;
};

const std::vector<MigrationRule>& get_migration_rules();

} // namespace cuvet::migration
