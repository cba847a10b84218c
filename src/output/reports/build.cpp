#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <span>

namespace cuvet {
namespace {

// --verbose removes both limits.
constexpr size_t k_max_build_notes = 8;
constexpr size_t k_max_build_results = 8;

Span format_build_verdict(const BuildReport& report) {
  switch (report.verdict) {
  case Verdict::runs:
    return {report.targets.empty() ? "will build" : "will build, and run on " + format_list(report.targets, 3),
            SpanStyle::success};
  case Verdict::unknown: return {"cannot tell", SpanStyle::warning};
  case Verdict::no_cuda:
    return {"found no command that compiles CUDA code; if a build option enables one, set it with -D or --env",
            SpanStyle::warning};
  default: return {"will fail", SpanStyle::error};
  }
}

// Empty if the toolkit is unknown.
std::string format_build_toolkit(const BuildResult& result) {
  if (result.cuda.empty()) {
    return "";
  }
  const std::string path_prefix = result.toolkit_path.empty() ? "" : result.toolkit_path + ", ";
  return format("CUDA {} ({}{})", result.cuda, path_prefix, result.toolkit_reason);
}

void add_build_findings(Document& document, const std::vector<Finding>& findings, bool is_verbose) {
  if (!findings.empty()) {
    document.add_section_title("Findings");
  }
  size_t note_count = 0;
  size_t omitted_count = 0;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::note && !is_verbose && ++note_count > k_max_build_notes) {
      ++omitted_count;
    } else {
      document.add_finding(finding, MachineList::shown);
    }
  }
  if (omitted_count != 0) {
    document.add_paragraph({{"--verbose shows " + format_count(omitted_count, "more note"), SpanStyle::muted}});
    document.add_separator();
  }
}

void add_build_result_list(Document& document, const std::vector<BuildResult>& results, bool is_verbose) {
  const size_t shown_count = is_verbose ? results.size() : std::min(results.size(), k_max_build_results);
  for (const BuildResult& result : std::span(results).first(shown_count)) {
    std::vector<std::string> parts = {format_build_toolkit(result), result.host_compiler};
    std::erase(parts, "");
    if (!result.architectures.empty()) {
      parts.push_back("builds " + join_strings(result.architectures, " "));
    }
    if (parts.empty()) {
      continue;
    }
    Line line = {{join_strings(parts, ", ")}};
    if (results.size() > 1 && !result.scopes.empty()) {
      line.push_back({"  for " + format_list(result.scopes, 2), SpanStyle::muted});
    }
    document.add_list_item(std::move(line));
  }
}

Table make_build_result_table(const std::vector<BuildResult>& results) {
  Table table{.column_names = {"Toolkit", "Host compiler", "Architectures", "Scope"}, .has_row_headers = false};
  for (const BuildResult& result : results) {
    table.add_row({{format_build_toolkit(result)},
                   {result.host_compiler},
                   {join_strings(result.architectures, " ")},
                   {format_list(result.scopes, 2)}});
  }
  return table;
}

Json serialize_build_result(const BuildResult& result) {
  return {{"scopes", result.scopes},
          {"commands", result.commands},
          {"verdict", name_of(result.verdict)},
          {"cuda", to_json_or_null(result.cuda)},
          {"toolkit_path", to_json_or_null(result.toolkit_path)},
          {"toolkit_reason", to_json_or_null(result.toolkit_reason)},
          {"host_compiler", to_json_or_null(result.host_compiler)},
          {"architectures", result.architectures}};
}

} // namespace

Document make_document(const BuildReport& report, DocumentOptions options) {
  Document document{.command = "build"};
  add_build_findings(document, report.findings, options.is_verbose);
  const std::string input_name = report.files.empty() ? report.path : format_list(report.files, 3);
  document.add_heading({{input_name + ": ", SpanStyle::strong}, format_build_verdict(report)});
  if (options.layout == DocumentLayout::page) {
    document.add_table(make_build_result_table(report.results));
  } else {
    add_build_result_list(document, report.results, options.is_verbose);
  }
  if (report.verdict == Verdict::runs && report.targets.empty()) {
    document.add_list_item(
        {{"this machine has no GPU; give --target to learn whether the result will run", SpanStyle::muted}});
  }
  return document;
}

std::string to_json(const BuildReport& report) {
  return render_json_report(to_json_array(report.results, serialize_build_result), report.findings,
                            {{"path", report.path},
                             {"files", report.files},
                             {"verdict", name_of(report.verdict)},
                             {"targets", report.targets}});
}

} // namespace cuvet
