#pragma once

#include "cuvet/report.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cuvet {

enum class RuleId : uint16_t { // NOLINT(performance-enum-size): the list is near 256 entries
#define CUVET_RULE_ID(name) name,
#include "diagnostics/rule_ids.inc"
#undef CUVET_RULE_ID
};

size_t get_rule_id_count();
/// As users write it: "no-code-for-gpu".
std::string to_string(RuleId id);
std::optional<RuleId> parse_rule_id(std::string_view text);

/// `Finding::rule` is text because it is public.
inline bool has_rule_id(const Finding& finding, RuleId id) { return finding.rule == to_string(id); }

} // namespace cuvet
