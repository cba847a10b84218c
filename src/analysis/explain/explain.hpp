#pragma once

#include "cuvet/explain.hpp"
#include "diagnostics/rule_info.hpp"

#include <string_view>
#include <vector>

namespace cuvet {

/// `text` is a CUDA status (number or name), the ID of one of `rules`, or a log. With `host_findings`, keeps only the
/// causes that they confirm or, if there are none, the causes that they cannot rule out.
std::vector<Explanation> explain_text(std::string_view text, RuleTable rules = {},
                                      const std::vector<Finding>* host_findings = nullptr);

/// `error-code`, and each row of data/causes.csv.
std::vector<RuleInfo> list_explain_rules();

} // namespace cuvet
