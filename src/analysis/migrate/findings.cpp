#include "analysis/migrate/findings.hpp"

#include "util/format.hpp"

namespace cuvet::migration {

Finding make_file_finding(RuleId rule, Severity severity, const std::string& path, std::optional<int> line,
                          std::string message, std::string fix) {
  Finding finding{
      .rule = to_string(rule), .severity = severity, .message = std::move(message), .path = path, .line = line};
  if (!fix.empty()) {
    finding.fixes.push_back({std::move(fix)});
  }
  return finding;
}

Finding make_unreadable_file_finding(const std::string& path, std::string_view cause) {
  return make_file_finding(RuleId::unreadable_input, Severity::warning, path, std::nullopt,
                           format("cannot read it: {}", cause), /*fix=*/"");
}

Finding make_outside_paths_finding(const std::string& path) {
  return make_file_finding(RuleId::passed_over, Severity::warning, path, std::nullopt,
                           "skipped: this file needs changes but is outside the input paths",
                           "add it to the input paths");
}

} // namespace cuvet::migration
