#pragma once

#include "cli/command.hpp"
#include "output/reports/reports.hpp"
#include "output/text.hpp"
#include "util/os/process.hpp"

#include <tl/expected.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// Prints "cuvet: MESSAGE" on standard error, and returns exit status 2.
int print_error(std::string_view message);
/// Prints `text` on standard output. Returns `exit_status`, or 2 if the write failed.
int print_output(const std::string& text, int exit_status);
TerminalOptions detect_terminal_options(StandardStream stream);

std::string render_findings_as_sarif(const std::vector<Finding>& findings);
/// `output_format` is text, Markdown or HTML.
std::string render_document(const Document& document, OutputFormat output_format, TerminalOptions terminal);

/// Applies --format and --verbose.
template <typename AnyReport>
std::string render_report(const AnyReport& report, const ParsedArguments& arguments, TerminalOptions terminal) {
  const OutputFormat output_format = arguments.get_output_format();
  if (output_format == OutputFormat::json) {
    return to_json(report);
  }
  if (output_format == OutputFormat::sarif) {
    // `findings` is a member function in ExplainReport, and a data member in the other reports.
    return render_findings_as_sarif(std::invoke(&AnyReport::findings, report));
  }
  const DocumentOptions options{.layout =
                                    output_format == OutputFormat::text ? DocumentLayout::text : DocumentLayout::page,
                                .is_verbose = arguments.has_option("--verbose"),
                                .max_width = terminal.wrap_width};
  return render_document(make_document(report, options), output_format, terminal);
}

/// Prints the report or its error, and returns the exit status.
template <typename AnyReport>
int print_report(const tl::expected<AnyReport, std::string>& report, const ParsedArguments& arguments) {
  if (!report) {
    return print_error(report.error());
  }
  return print_output(render_report(*report, arguments, detect_terminal_options(StandardStream::output)),
                      report->exit_status());
}

} // namespace cuvet
