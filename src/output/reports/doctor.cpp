#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

Span format_machine_status(Verdict verdict) {
  const SpanStyle style = get_verdict_style(verdict);
  switch (verdict) {
  case Verdict::fails: return {.text = "broken", .style = style};
  case Verdict::partial: return {.text = "partly broken", .style = style};
  case Verdict::unknown: return {.text = "unknown", .style = style};
  case Verdict::runs: return {.text = "working", .style = style};
  case Verdict::no_cuda: break;
  }
  return {.text = "no GPU", .style = style};
}

Table make_machine_fact_table(const MachineSummary& machine) {
  Table table{.column_names = {"Property", "Value"}};
  table.add_row({{"CUDA", SpanStyle::muted}, format_machine_status(machine.verdict)});
  if (!machine.machines.empty()) {
    table.add_row({{"machines", SpanStyle::muted}, {format_list(machine.machines, 5)}});
  }
  for (const Fact& fact : machine.facts) {
    // `fact.name` ends with `fact.path`, which moves to the second column to keep the first narrow.
    const std::string_view name = std::string_view(fact.name).substr(0, fact.name.size() - fact.path.size());
    table.add_row({{std::string(trim_whitespace(name)), SpanStyle::muted},
                   {fact.path.empty() ? fact.value : format("{}: {}", fact.path, fact.value)}});
  }
  return table;
}

Table make_machine_group_table(const std::vector<MachineSummary>& groups) {
  Table table{.column_names = {"CUDA", "Machines", "Target"}, .has_row_headers = false};
  for (const MachineSummary& group : groups) {
    table.add_row(
        {format_machine_status(group.verdict), {format_count(group.machines.size(), "machine")}, {group.target}});
  }
  return table;
}

Json serialize_machine_summary(const MachineSummary& machine) {
  Json facts = Json::object();
  for (const Fact& fact : machine.facts) {
    facts[fact.name] = fact.value;
  }
  return {{"target", machine.target},
          {"machines", machine.machines},
          {"verdict", name_of(machine.verdict)},
          {"cuda_error", to_json_or_null(machine.cuda_error)},
          {"facts", facts}};
}

} // namespace

Document make_document(const DoctorReport& report, DocumentOptions /*options*/) {
  Document document{.command = "doctor"};
  document.add_table(report.machines.size() == 1 ? make_machine_fact_table(report.machines[0])
                                                 : make_machine_group_table(report.machines));
  document.add_findings(report.findings, report.machines.size() > 1 ? MachineList::shown : MachineList::hidden);
  return document;
}

std::string to_json(const DoctorReport& report) {
  return render_json_report(to_json_array(report.machines, serialize_machine_summary), report.findings);
}

} // namespace cuvet
