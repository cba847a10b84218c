#include "output/json.hpp"

namespace cuvet {
namespace {

constexpr int k_report_schema_version = 1;

Json serialize_fix(const Fix& fix) {
  return {{"summary", fix.summary}, {"command", to_json_or_null(fix.command)}, {"basis", name_of(fix.basis)}};
}

Json serialize_finding(const Finding& finding) {
  return {{"rule", finding.rule},
          {"severity", name_of(finding.severity)},
          {"cuda_error", to_json_or_null(finding.cuda_error)},
          {"message", finding.message},
          {"location", {{"path", to_json_or_null(finding.path)}, {"line", to_json_or_null(finding.line)}}},
          {"within", to_json_or_null(finding.within)},
          {"package", to_json_or_null(finding.package)},
          {"accepted", to_json_or_null(finding.accepted)},
          {"target", to_json_or_null(finding.target)},
          {"machines", finding.machines},
          {"evidence", finding.evidence},
          {"fixes", to_json_array(finding.fixes, serialize_fix)}};
}

} // namespace

std::string dump_json(const Json& value) {
  // File names need not be valid UTF-8. ASCII output also escapes every control character that they contain.
  constexpr int k_indent = 2;
  return value.dump(k_indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string render_json_report(Json results, const std::vector<Finding>& findings, const Json& extra_members) {
  // An ordered_json object copies its members when it grows, so `results`, which can be large, is moved in afterwards.
  Json root = {{"schema", k_report_schema_version},
               {"results", nullptr},
               {"findings", to_json_array(findings, serialize_finding)}};
  root["results"] = std::move(results);
  root.update(extra_members);
  return dump_json(root);
}

Json serialize_skipped_inputs(const std::vector<SkippedInput>& skipped) {
  Json entries = Json::array();
  for (const SkippedInput& input : skipped) {
    entries.push_back({{"path", input.path},
                       {"reason", input.reason},
                       {"within", to_json_or_null(input.within)},
                       {"may_contain_cuda", input.may_contain_cuda}});
  }
  return {{"skipped", std::move(entries)}};
}

} // namespace cuvet
