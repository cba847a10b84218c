#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"

namespace cuvet {
namespace {

void add_explanation(Document& document, const Explanation& explanation) {
  const std::string line_prefix = explanation.line ? format("line {}: ", *explanation.line) : "";
  document.add_separator();
  document.add_heading({{line_prefix, SpanStyle::muted}, {explanation.heading, SpanStyle::strong}});
  for (const std::string& note : explanation.notes) {
    document.add_list_item({{note}});
  }
  for (const Finding& cause : explanation.causes) {
    // A cause has a target if it was confirmed on that machine.
    if (!cause.target.empty()) {
      document.add_finding(cause, MachineList::shown);
      continue;
    }
    const bool is_first = &cause == &explanation.causes.front();
    document.add_list_item(
        {{format("{} [{}]: ", is_first ? "cause" : "or", cause.rule), SpanStyle::info}, {cause.message}});
    for (const Fix& fix : cause.fixes) {
      document.add_list_item({{"fix: ", SpanStyle::success}, {fix.summary}}, 2);
    }
  }
}

} // namespace

Document make_document(const ExplainReport& report, DocumentOptions /*options*/) {
  Document document{.command = "explain"};
  for (const Explanation& explanation : report.explanations) {
    add_explanation(document, explanation);
  }
  if (report.explanations.empty()) {
    document.add_paragraph({{"found no known error code, error message or rule ID in the input"}});
  }
  return document;
}

std::string to_json(const ExplainReport& report) { return render_json_report(Json::array(), report.findings()); }

} // namespace cuvet
