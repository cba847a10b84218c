#include "output/sarif.hpp"

#include "output/json.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::string to_file_uri(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  if (path.starts_with("./")) {
    path.remove_prefix(2);
  }
  for (const char c : path) {
    if (is_letter(c) || is_digit(c) || contains("/-._~", {&c, 1})) {
      uri += c;
    } else {
      uri += format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return uri;
}

Json serialize_sarif_message(const Finding& finding) {
  std::vector<std::string> lines = {finding.message};
  append_all(lines, finding.evidence);
  for (const Fix& fix : finding.fixes) {
    lines.push_back(format("Fix: {}{}{}", fix.summary, fix.command.empty() ? "" : ": ", fix.command));
  }
  for (std::string& line : lines) {
    line = escape_control_characters(line);
  }
  // In a SARIF message, unescaped square brackets delimit a link.
  return {{"text", replace_all(replace_all(join_strings(lines, "\n"), "[", "\\["), "]", "\\]")}};
}

// A physical location must be a file on disk, so a member of an archive is a logical location.
Json serialize_sarif_location(const Finding& finding) {
  const bool is_in_archive = !finding.within.empty();
  const std::string& path = is_in_archive ? finding.within : finding.path;
  // GitHub rejects a result without a location, so a finding about the machine is placed at the project's root.
  const std::string uri = path.empty() ? "." : to_file_uri(path);
  Json location = {{"physicalLocation", {{"artifactLocation", {{"uri", uri}}}}}};
  if (finding.line && !is_in_archive) {
    location["physicalLocation"]["region"] = {{"startLine", *finding.line}};
  }
  if (is_in_archive && !finding.path.empty()) {
    location["logicalLocations"] = Json::array({{{"fullyQualifiedName", finding.path}, {"kind", "module"}}});
  }
  return location;
}

Json serialize_sarif_result(const Finding& finding) {
  Json result = {
      {"ruleId", finding.rule}, {"level", name_of(finding.severity)}, {"message", serialize_sarif_message(finding)}};
  result["locations"] = Json::array({serialize_sarif_location(finding)});
  if (finding.accepted) {
    result["suppressions"] = Json::array({{{"kind", "external"}, {"justification", *finding.accepted}}});
  }
  result["properties"] = {{"target", to_json_or_null(finding.target)},
                          {"cudaError", to_json_or_null(finding.cuda_error)}};
  return result;
}

} // namespace

std::string render_sarif(const std::vector<Finding>& findings, RuleTable rule_table, std::string_view cuvet_version) {
  std::vector<std::string> rule_ids;
  for (const Finding& finding : findings) {
    append_unique(rule_ids, finding.rule);
  }
  Json rule_descriptors = Json::array();
  for (const std::string& id : rule_ids) {
    rule_descriptors.push_back(
        {{"id", id}, {"fullDescription", {{"text", find_rule_info(rule_table, id)->description}}}});
  }
  const Json tool = {{"driver", {{"name", "cuvet"}, {"version", cuvet_version}, {"rules", rule_descriptors}}}};
  return dump_json(
      {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
       {"version", "2.1.0"},
       {"runs", Json::array({{{"tool", tool}, {"results", to_json_array(findings, serialize_sarif_result)}}})}});
}

} // namespace cuvet
