#pragma once

#include "cuvet/report.hpp"
#include "diagnostics/rule_id.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace cuvet::migration {

/// `fix` describes the manual fix, and is empty if there is none.
Finding make_file_finding(RuleId rule, Severity severity, const std::string& path, std::optional<int> line,
                          std::string message, std::string fix);
Finding make_unreadable_file_finding(const std::string& path, std::string_view cause);
/// For a file that needs edits but is not under an input path.
Finding make_outside_paths_finding(const std::string& path);

} // namespace cuvet::migration
