#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

Span format_boolean_cell(std::optional<bool> value) {
  if (!value) {
    return {"-", SpanStyle::muted};
  }
  return *value ? Span{"yes", SpanStyle::success} : Span{"no", SpanStyle::error};
}

Table make_toolkit_table(const std::vector<ListedToolkit>& toolkits, DocumentLayout layout) {
  Table table{.column_names = {layout == DocumentLayout::page ? "active" : "", "version", "origin", "complete",
                               "driver", "compiler", "path"},
              .has_row_headers = false,
              .is_header_shown_in_text = true};
  for (const ListedToolkit& toolkit : toolkits) {
    table.add_row({{toolkit.active ? "*" : "", SpanStyle::success},
                   {toolkit.version, SpanStyle::strong},
                   {toolkit.origin},
                   format_boolean_cell(toolkit.faults.empty()),
                   format_boolean_cell(toolkit.suits_driver),
                   format_boolean_cell(toolkit.suits_compiler),
                   {toolkit.path}});
  }
  return table;
}

Json serialize_listed_toolkit(const ListedToolkit& toolkit) {
  return {{"version", toolkit.version},
          {"path", toolkit.path},
          {"origin", toolkit.origin},
          {"active", toolkit.active},
          {"complete", toolkit.faults.empty()},
          {"faults", toolkit.faults},
          {"suits_driver", to_json_or_null(toolkit.suits_driver)},
          {"suits_compiler", to_json_or_null(toolkit.suits_compiler)},
          {"remarks", toolkit.remarks}};
}

} // namespace

Document make_document(const ToolkitReport& report, DocumentOptions options) {
  Document document{.command = "toolkit"};
  if (report.toolkits.empty()) {
    document.add_paragraph({{"found no CUDA toolkit; --search DIR adds a directory to search"}});
  }
  document.add_table(make_toolkit_table(report.toolkits, options.layout));
  document.add_separator();
  for (const ListedToolkit& toolkit : report.toolkits) {
    if (!toolkit.faults.empty()) {
      document.add_paragraph({{format("{}: it has {}", toolkit.path, format_list(toolkit.faults))}});
    }
    for (const std::string& remark : toolkit.remarks) {
      document.add_paragraph({{format("{}: {}", toolkit.path, remark)}});
    }
  }
  document.add_findings(report.findings);
  return document;
}

std::string to_json(const ToolkitReport& report) {
  return render_json_report(to_json_array(report.toolkits, serialize_listed_toolkit), report.findings);
}

} // namespace cuvet
