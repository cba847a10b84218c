#include "output/text.hpp"

#include "output/escape.hpp"
#include "output/result_format.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <numeric>

namespace cuvet {
namespace {

constexpr size_t k_indent_width = 2;
constexpr size_t k_column_spacing = 2;
constexpr size_t k_hanging_indent = 4;

size_t count_code_points(std::string_view utf8_text) {
  const auto is_lead_byte = [](char c) { return (static_cast<uint8_t>(c) & 0xc0) != 0x80; };
  return static_cast<size_t>(std::ranges::count_if(utf8_text, is_lead_byte));
}

size_t compute_cell_width(const TableRow& row, size_t column) {
  const size_t indent = column == 0 ? k_indent_width * row.depth : 0;
  return indent + count_code_points(to_printable_text(row.cells[column].text));
}

// The last cell of a row is not padded, so it does not widen its column.
void update_column_widths(std::vector<size_t>& column_widths, const TableRow& row) {
  column_widths.resize(std::max(column_widths.size(), row.cells.size()));
  for (size_t column = 0; column + 1 < row.cells.size(); ++column) {
    column_widths[column] = std::max(column_widths[column], compute_cell_width(row, column) + k_column_spacing);
  }
}

// Has no cells unless the table shows its header in text.
TableRow make_header_row(const Table& table) {
  TableRow row;
  if (table.is_header_shown_in_text) {
    for (const std::string& name : table.column_names) {
      row.cells.push_back({name, SpanStyle::muted});
    }
  }
  return row;
}

std::vector<size_t> compute_column_widths(const Table& table) {
  std::vector<size_t> column_widths;
  update_column_widths(column_widths, make_header_row(table));
  for (const TableRow& row : table.rows) {
    update_column_widths(column_widths, row);
  }
  return column_widths;
}

size_t compute_last_cell_offset(const TableRow& row, const std::vector<size_t>& column_widths) {
  return std::reduce(column_widths.begin(), column_widths.begin() + std::ssize(row.cells) - 1);
}

std::string_view get_sgr_parameters(SpanStyle style) {
  switch (style) {
  case SpanStyle::strong: return "1";
  case SpanStyle::error: return "1;31";
  case SpanStyle::warning: return "1;33";
  case SpanStyle::success: return "1;32";
  case SpanStyle::info: return "1;36";
  case SpanStyle::muted: return "2";
  case SpanStyle::plain: break;
  }
  return "";
}

// Only spaces become newlines, so a path that exceeds `wrap_width` stays on one line, and offsets stay valid.
void insert_line_breaks(std::string& text, size_t wrap_width, size_t hanging_indent) {
  const std::string_view view = text;
  size_t column = 0;
  size_t last_space = 0;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (text[offset] == ' ' && column > hanging_indent) {
      last_space = offset;
    }
    column += count_code_points(view.substr(offset, 1));
    if (column > wrap_width && last_space != 0) {
      text[last_space] = '\n';
      column = hanging_indent + count_code_points(view.substr(last_space + 1, offset - last_space));
      last_space = 0;
    }
  }
}

class TextRenderer {
public:
  explicit TextRenderer(TerminalOptions options) : m_options(options) {}

  void operator()(const Heading& heading) {
    if (heading.is_shown_in_text) {
      write_line(heading.line, k_indent_width * (heading.level - 1));
    }
  }

  void operator()(const Paragraph& paragraph) { write_line(paragraph.line, 0); }

  void operator()(const ListItem& item) { write_line(item.line, k_indent_width * item.depth); }

  void operator()(const Table& table) {
    const std::vector<size_t> column_widths = compute_column_widths(table);
    const size_t indent = k_indent_width * table.text_indent;
    if (table.is_header_shown_in_text) {
      write_row(make_header_row(table), column_widths, indent);
    }
    for (const TableRow& row : table.rows) {
      write_row(row, column_widths, indent);
    }
  }

  void operator()(const FindingBlock& block) {
    const Finding& finding = *block.finding;
    write_blank_line();
    write_line({{format("{}[{}]", name_of(finding.severity), finding.rule), get_severity_style(finding.severity)},
                {": " + finding.message, finding.severity == Severity::note ? SpanStyle::plain : SpanStyle::strong}},
               0);
    for (std::string& detail : block.collect_details()) {
      write_line({{std::move(detail)}}, k_indent_width);
    }
    for (const Fix& fix : finding.fixes) {
      const bool is_first = &fix == &finding.fixes.front();
      write_line({{is_first ? "fix: " : " or: ", SpanStyle::success}, {fix.summary}}, k_indent_width);
      if (!fix.command.empty()) {
        // A command is not wrapped, so that it can be copied.
        m_output += format("       $ {}\n", to_printable_text(fix.command));
      }
    }
    write_blank_line();
  }

  void operator()(const CodeBlock& block) {
    for (const std::string_view line : block.split_lines()) {
      write_styled(to_printable_text(replace_all(line, "\t", "    ")), block.get_line_style(line));
      m_output += '\n';
    }
  }

  void operator()(const StackDiagram& diagram) { (*this)(make_stack_table(diagram.layers)); }

  void operator()(const SizeChart& chart) { (*this)(make_size_table(*chart.sizes)); }

  void operator()(const Separator& /*separator*/) { write_blank_line(); }

  std::string take_output() && {
    if (m_output.ends_with("\n\n")) {
      m_output.pop_back();
    }
    return std::move(m_output);
  }

private:
  void write_blank_line() {
    if (!m_output.empty() && !m_output.ends_with("\n\n")) {
      m_output += '\n';
    }
  }

  void write_styled(std::string_view printable_text, SpanStyle style) {
    if (m_options.use_color && style != SpanStyle::plain && !printable_text.empty()) {
      m_output += format("\033[{}m{}\033[0m", get_sgr_parameters(style), printable_text);
    } else {
      m_output += printable_text;
    }
  }

  // Continuation lines start at column `hanging_indent`. If that leaves under half the width, nothing is wrapped.
  void write_wrapped(const Line& line, size_t hanging_indent) {
    if (m_options.wrap_width <= 2 * hanging_indent) {
      for (const Span& span : line) {
        write_styled(to_printable_text(span.text), span.style);
      }
      m_output += '\n';
      return;
    }
    std::string text;
    std::vector<size_t> span_offsets = {0};
    for (const Span& span : line) {
      text += to_printable_text(span.text);
      span_offsets.push_back(text.size());
    }
    insert_line_breaks(text, m_options.wrap_width, hanging_indent);
    const std::string line_break = "\n" + std::string(hanging_indent, ' ');
    for (size_t i = 0; i < line.size(); ++i) {
      const auto span_text = std::string_view(text).substr(span_offsets[i], span_offsets[i + 1] - span_offsets[i]);
      write_styled(replace_all(span_text, "\n", line_break), line[i].style);
    }
    m_output += '\n';
  }

  void write_line(Line line, size_t indent) {
    std::string& first_text = line.at(0).text;
    first_text.insert(0, indent, ' ');
    const size_t text_start = first_text.find_first_not_of(' ');
    write_wrapped(line, k_hanging_indent + (text_start != std::string::npos ? text_start : 0));
  }

  void write_row(const TableRow& row, const std::vector<size_t>& column_widths, size_t indent) {
    Line line = {{std::string(indent, ' ')}};
    for (size_t column = 0; column < row.cells.size(); ++column) {
      line.push_back(row.cells[column]);
      if (column == 0) {
        line.back().text.insert(0, k_indent_width * row.depth, ' ');
      }
      if (column + 1 < row.cells.size()) {
        line.push_back({std::string(column_widths[column] - compute_cell_width(row, column), ' ')});
      }
    }
    write_wrapped(line, indent + compute_last_cell_offset(row, column_widths));
  }

  TerminalOptions m_options;
  std::string m_output;
};

} // namespace

std::string render_text(const Document& document, TerminalOptions options) {
  TextRenderer renderer(options);
  for (const Block& block : document.blocks) {
    std::visit(renderer, block);
  }
  return std::move(renderer).take_output();
}

std::string format_findings_as_text(const std::vector<Finding>& findings) {
  Document document;
  document.add_findings(findings);
  return render_text(document);
}

size_t compute_text_width(const Table& table) {
  const std::vector<size_t> column_widths = compute_column_widths(table);
  size_t width = 0;
  for (const TableRow& row : table.rows) {
    const size_t last_cell_width = compute_cell_width(row, row.cells.size() - 1);
    width = std::max(width, compute_last_cell_offset(row, column_widths) + last_cell_width);
  }
  return k_indent_width * table.text_indent + width;
}

} // namespace cuvet
