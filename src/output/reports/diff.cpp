#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

void add_change_list(Document& document, const std::vector<FactChange>& changes) {
  document.add_separator();
  for (const FactChange& change : changes) {
    Line heading = {{change.name, SpanStyle::strong}};
    if (!change.explains.empty()) {
      heading.push_back({"  <- explains " + format_list(change.explains), SpanStyle::error});
    }
    document.add_heading(std::move(heading));
    if (!change.before.empty()) {
      document.add_list_item({{"- " + change.before}});
    }
    if (!change.after.empty()) {
      document.add_list_item({{"+ " + change.after}});
    }
  }
}

Table make_change_table(const std::vector<FactChange>& changes) {
  Table table{.column_names = {"Property", "Before", "After", "Explains"}};
  for (const FactChange& change : changes) {
    table.add_row({{change.name}, {change.before}, {change.after}, {format_list(change.explains), SpanStyle::error}});
  }
  return table;
}

Json serialize_fact_change(const FactChange& change) {
  return {{"name", change.name},
          {"before", to_json_or_null(change.before)},
          {"after", to_json_or_null(change.after)},
          {"explains", change.explains}};
}

} // namespace

Document make_document(const DiffReport& report, DocumentOptions options) {
  Document document{.command = "diff"};
  document.add_findings(report.findings);
  document.add_section_title("Changes");
  if (!report.cured.empty()) {
    document.add_paragraph({{"resolved: ", SpanStyle::success}, {format_list(report.cured)}});
  }
  if (report.findings.empty()) {
    document.add_paragraph({{report.changes.empty() ? "nothing changed" : "no change causes a new error or warning"}});
  }
  if (options.layout == DocumentLayout::page) {
    document.add_table(make_change_table(report.changes));
  } else {
    add_change_list(document, report.changes);
  }
  return document;
}

std::string to_json(const DiffReport& report) {
  return render_json_report(
      Json::array(), report.findings,
      {{"changes", to_json_array(report.changes, serialize_fact_change)}, {"cured", report.cured}});
}

} // namespace cuvet
