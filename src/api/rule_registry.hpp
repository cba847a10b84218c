#pragma once

#include "diagnostics/rule_info.hpp"

namespace cuvet {

/// One entry for each RuleId.
RuleTable get_rule_table();

} // namespace cuvet
