#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

void add_probe_steps(Document& document, const std::vector<ProbeStep>& steps) {
  std::vector<std::string> passed_names;
  for (const ProbeStep& step : steps) {
    if (step.outcome == StepOutcome::passed) {
      passed_names.push_back(step.name);
    }
  }
  if (!passed_names.empty()) {
    document.add_list_item({{"passed: ", SpanStyle::success}, {join_strings(passed_names, ", ")}});
  }
  for (const ProbeStep& step : steps) {
    if (step.outcome != StepOutcome::passed) {
      const SpanStyle style = step.outcome == StepOutcome::failed ? SpanStyle::error : SpanStyle::muted;
      document.add_list_item(
          {{format("{}: ", name_of(step.outcome)), style}, {format("{} ({})", step.name, step.detail)}});
    }
  }
}

void add_probe_result(Document& document, const Probed& result) {
  const Span status =
      result.first_failure() != nullptr ? Span{"fails", SpanStyle::error} : Span{"works", SpanStyle::success};
  document.add_separator();
  document.add_heading({{result.target + ": ", SpanStyle::strong}, status});
  add_probe_steps(document, result.steps);
  Table table{.column_names = {"Property", "Value"}, .text_indent = 1};
  for (const Fact& fact : result.facts) {
    table.add_row({{fact.name, SpanStyle::muted}, {fact.value}});
  }
  document.add_table(std::move(table));
}

Json serialize_probe_step(const ProbeStep& step) {
  return {{"name", step.name},
          {"outcome", name_of(step.outcome)},
          {"detail", to_json_or_null(step.detail)},
          {"cuda_error", to_json_or_null(step.cuda_error)}};
}

Json serialize_probe_result(const Probed& result) {
  const ProbeStep* failure = result.first_failure();
  Json facts = Json::object();
  for (const Fact& fact : result.facts) {
    facts[fact.name] = fact.value;
  }
  return {{"kind", result.kind},
          {"target", result.target},
          {"verdict", name_of(failure != nullptr ? Verdict::fails : Verdict::runs)},
          {"cuda_error", to_json_or_null(failure != nullptr ? failure->cuda_error : std::nullopt)},
          {"steps", to_json_array(result.steps, serialize_probe_step)},
          {"facts", facts}};
}

} // namespace

Document make_document(const ProbeReport& report, DocumentOptions /*options*/) {
  Document document{.command = "probe"};
  document.add_findings(report.findings);
  for (const Probed& result : report.results) {
    add_probe_result(document, result);
  }
  return document;
}

std::string to_json(const ProbeReport& report) {
  return render_json_report(to_json_array(report.results, serialize_probe_result), report.findings);
}

} // namespace cuvet
