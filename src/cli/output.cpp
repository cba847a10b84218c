#include "cli/output.hpp"

#include "api/rule_registry.hpp"
#include "output/html.hpp"
#include "output/markdown.hpp"
#include "output/sarif.hpp"
#include "util/format.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace cuvet {

int print_error(std::string_view message) {
  std::fputs(format("cuvet: {}\n", escape_control_characters(message)).c_str(), stderr);
  return 2;
}

int print_output(const std::string& text, int exit_status) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return print_error("cannot write the report: " + std::generic_category().message(errno));
  }
  return exit_status;
}

TerminalOptions detect_terminal_options(StandardStream stream) {
  const auto width = get_terminal_width(stream);
  if (!width) {
    return {};
  }
  Environment environment = get_process_environment();
  return {.use_color = environment["NO_COLOR"].empty() && environment["TERM"] != "dumb", .wrap_width = *width};
}

std::string render_findings_as_sarif(const std::vector<Finding>& findings) {
  return render_sarif(findings, get_rule_table(), CUVET_VERSION);
}

std::string render_document(const Document& document, OutputFormat output_format, TerminalOptions terminal) {
  switch (output_format) {
  case OutputFormat::markdown: return render_markdown(document);
  case OutputFormat::html: return render_html(document);
  default: return render_text(document, terminal);
  }
}

} // namespace cuvet
