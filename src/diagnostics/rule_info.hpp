#pragma once

#include "diagnostics/rule_id.hpp"

#include <span>
#include <vector>

namespace cuvet {

enum class Subcommand : uint8_t { check, check_live, doctor, build, flags, run, probe, migrate, explain };

/// As typed: "check --live".
std::string_view to_string(Subcommand subcommand);

/// What the manual, `cuvet explain` and SARIF say about a rule.
struct RuleInfo {
  RuleId id;
  std::string_view description;
  /// The commands that own the rule. Others may report it too, as `run` reports those of `check`.
  std::vector<Subcommand> subcommands;
};

using RuleTable = std::span<const RuleInfo>;

/// Null if `id_text` is not the ID of one of `rules`.
const RuleInfo* find_rule_info(RuleTable rules, std::string_view id_text);

} // namespace cuvet
