#pragma once

#include "cuvet/report.hpp"
#include "diagnostics/rule_info.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// SARIF 2.1.0, for code scanning. `rule_table` must have the rule of every finding.
std::string render_sarif(const std::vector<Finding>& findings, RuleTable rule_table, std::string_view cuvet_version);

} // namespace cuvet
