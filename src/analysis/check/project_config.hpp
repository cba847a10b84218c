#pragma once

#include "cuvet/check.hpp"
#include "diagnostics/rule_info.hpp"

namespace cuvet {

/// Implements cuvet::read_config. Throws Error on a bad request.
ProjectConfig load_project_config(const std::string& path, RuleTable rules);

} // namespace cuvet
