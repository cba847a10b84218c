#pragma once

#include "cuvet/explain.hpp"
#include "diagnostics/rule_info.hpp"

namespace cuvet {

/// Throws Error on a bad request. `request.text` may be the ID of one of `rules`.
ExplainReport run_explain(const ExplainRequest& request, RuleTable rules);

} // namespace cuvet
