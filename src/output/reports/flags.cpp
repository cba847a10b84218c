#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

Table make_flag_group_table(const std::vector<FlagGroup>& groups) {
  Table table{.column_names = {"Targets", "Oldest CUDA", "Newest CUDA", "Architectures"}};
  for (const FlagGroup& group : groups) {
    table.add_row({{join_strings(group.targets, "; ")},
                   {group.oldest_cuda},
                   {group.newest_cuda},
                   {join_strings(group.architectures, " ")}});
  }
  return table;
}

Json serialize_flag_group(const FlagGroup& group) {
  return {{"targets", group.targets},
          {"oldest_cuda", to_json_or_null(group.oldest_cuda)},
          {"newest_cuda", to_json_or_null(group.newest_cuda)},
          {"architectures", group.architectures},
          {"value", group.value}};
}

} // namespace

Document make_document(const FlagsReport& report, DocumentOptions options) {
  Document document{.command = "flags"};
  if (options.layout == DocumentLayout::page) {
    if (!report.value.empty()) {
      document.add_block(CodeBlock{.text = report.value});
    }
    document.add_table(make_flag_group_table(report.groups));
  }
  document.add_findings(report.findings);
  return document;
}

std::string to_json(const FlagsReport& report) {
  return render_json_report(to_json_array(report.groups, serialize_flag_group), report.findings,
                            {{"value", to_json_or_null(report.value)}});
}

} // namespace cuvet
