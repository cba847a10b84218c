#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

Json serialize_failed_call(const FailedCall& call) {
  return {{"call", to_json_or_null(call.call)},
          {"driver_call", to_json_or_null(call.driver_call)},
          {"cuda_error", to_json_or_null(call.cuda_error)},
          {"error_name", to_json_or_null(call.error_name)},
          {"kernel", to_json_or_null(call.kernel)},
          {"caller",
           {{"path", to_json_or_null(call.caller.path)},
            {"function", to_json_or_null(call.caller.function)},
            {"source", to_json_or_null(call.caller.source)},
            {"line", to_json_or_null(call.caller.line)}}},
          {"program", call.program},
          {"count", call.count},
          {"asynchronous", call.asynchronous},
          {"launches", call.launches}};
}

Json serialize_expected_status(const ExpectedStatus& status) {
  return {{"call", status.call}, {"cuda_error", status.cuda_error}, {"count", status.count}, {"reason", status.reason}};
}

} // namespace

Document make_document(const RunReport& report, DocumentOptions options) {
  Document document{.command = "run"};
  document.add_findings(report.findings);
  if (options.is_verbose || options.layout == DocumentLayout::page) {
    document.add_heading(
        {{format("{}: {}, with exit status {}", report.program, name_of(report.verdict), report.status)}});
  }
  if (options.is_verbose) {
    for (const ExpectedStatus& status : report.expected) {
      document.add_list_item({{format("expected: {} returned {}, {}: {}", status.call, status.cuda_error,
                                      format_count(status.count, "time"), status.reason)}});
    }
    for (const std::string& limitation : report.blind_spots) {
      document.add_list_item({{"cannot see " + limitation, SpanStyle::muted}});
    }
  }
  return document;
}

std::string to_json(const RunReport& report) {
  const Json result = {
      {"path", report.program},
      {"verdict", name_of(report.verdict)},
      {"cuda_error", to_json_or_null(report.findings.empty() ? std::nullopt : report.findings[0].cuda_error)},
      {"status", report.status},
      {"signal", to_json_or_null(report.signal)},
      {"failures", to_json_array(report.failures, serialize_failed_call)},
      {"expected", to_json_array(report.expected, serialize_expected_status)},
      {"blind_spots", report.blind_spots}};
  return render_json_report(Json::array({result}), report.findings);
}

} // namespace cuvet
