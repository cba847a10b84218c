#include "diagnostics/rule_info.hpp"

#include "util/algorithms.hpp"

#include <array>

namespace cuvet {

std::string_view to_string(Subcommand subcommand) {
  constexpr std::array k_names = {"check", "check --live", "doctor",  "build",  "flags",
                                  "run",   "probe",        "migrate", "explain"};
  return k_names.at(static_cast<size_t>(subcommand));
}

const RuleInfo* find_rule_info(RuleTable rules, std::string_view id_text) {
  const std::optional<RuleId> id = parse_rule_id(id_text);
  return find_first(rules, [&](const RuleInfo& rule) { return rule.id == id; });
}

} // namespace cuvet
