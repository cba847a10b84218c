#pragma once

#include "diagnostics/rule_info.hpp"

#include <vector>

namespace cuvet {

/// The rules that only executing code can detect. Other findings of `run` and `probe` have the rule ID of their cause.
std::vector<RuleInfo> list_live_rules();

} // namespace cuvet
