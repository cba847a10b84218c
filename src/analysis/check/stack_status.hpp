#pragma once

#include "analysis/check/rules/rule.hpp"

namespace cuvet {

/// The status of each StackLayer, given `violations`. Empty for a unit that does not use the driver.
std::vector<ChainLink> build_stack_status(const Scenario& scenario, const RuleViolations& violations);

} // namespace cuvet
