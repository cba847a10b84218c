#include "output/markdown.hpp"

#include "output/escape.hpp"
#include "output/result_format.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// The document's title is "##", so that it can be embedded under a job summary's own heading.
constexpr size_t k_title_heading_level = 2;

// Longer than every run of backticks in `code`, so that no line of it closes the block.
std::string make_code_fence(std::string_view code) {
  size_t fence_length = 3;
  size_t run_length = 0;
  for (const char c : code) {
    run_length = c == '`' ? run_length + 1 : 0;
    fence_length = std::max(fence_length, run_length + 1);
  }
  std::string fence(fence_length, '`');
  return fence;
}

// ":", "@", "#" and the "." of "www." are escaped too, because GitHub makes links and mentions of them.
void append_escaped_markdown(std::string& output, std::string_view text) {
  constexpr std::string_view k_special_characters = "\\`*_[]()|#!~$:@";
  for (const char c : to_printable_text(text)) {
    switch (c) {
    case '<': output += "&lt;"; break;
    case '>': output += "&gt;"; break;
    case '&': output += "&amp;"; break;
    default:
      if (k_special_characters.find(c) != std::string_view::npos || (c == '.' && output.ends_with("www"))) {
        output += '\\';
      }
      output += c;
    }
  }
}

// The spaces at each end stay outside the delimiters: "**a **" is not emphasis.
void append_markdown_span(std::string& output, const Span& span) {
  const bool is_bold =
      span.style == SpanStyle::strong || span.style == SpanStyle::error || span.style == SpanStyle::warning;
  const std::string_view text = span.text;
  const size_t begin = text.find_first_not_of(' ');
  if (!is_bold || begin == std::string_view::npos) {
    append_escaped_markdown(output, text);
    return;
  }
  const size_t end = text.find_last_not_of(' ') + 1;
  output.append(begin, ' ').append("**");
  append_escaped_markdown(output, text.substr(begin, end - begin));
  output.append("**").append(text.size() - end, ' ');
}

// At the start of a block, indentation would begin a code block, and "-", "+" or "1. " a list.
std::string format_markdown_line(const Line& line) {
  std::string text;
  for (const Span& span : line) {
    append_markdown_span(text, span);
  }
  text.erase(0, text.find_first_not_of(' '));
  const size_t digit_count = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string_view after_digits = std::string_view(text).substr(digit_count);
  if (text.starts_with('-') || text.starts_with('+') || after_digits == "." || after_digits.starts_with(". ")) {
    text.insert(digit_count, 1, '\\');
  }
  return text;
}

class MarkdownRenderer {
public:
  explicit MarkdownRenderer(const Document& document) : m_output(format("## cuvet {}\n", document.command)) {
    if (!document.title.text.empty()) {
      (*this)(Paragraph{{document.title}});
    }
  }

  void operator()(const Heading& heading) {
    m_heading_level = k_title_heading_level + heading.level;
    begin_block();
    m_output.append(m_heading_level, '#').append(" ");
    for (const Span& span : heading.line) {
      append_escaped_markdown(m_output, span.text);
    }
    m_output += '\n';
  }

  void operator()(const Paragraph& paragraph) {
    begin_block();
    m_output += format_markdown_line(paragraph.line) + "\n";
  }

  void operator()(const ListItem& item) {
    if (m_list_depth == 0) {
      begin_block();
    }
    m_list_depth = std::min(item.depth, m_list_depth + 1);
    m_output.append(2 * (m_list_depth - 1), ' ').append("- ").append(format_markdown_line(item.line)).append("\n");
  }

  void operator()(const Table& table) {
    begin_block();
    std::string delimiter_row = "|";
    m_output += '|';
    for (const std::string& name : table.column_names) {
      m_output += ' ';
      append_escaped_markdown(m_output, name);
      m_output += name.empty() ? "|" : " |";
      delimiter_row += "---|";
    }
    m_output += "\n" + delimiter_row + "\n";
    for (const TableRow& row : table.rows) {
      write_row(row);
    }
  }

  void operator()(const FindingBlock& block) {
    const Finding& finding = *block.finding;
    begin_block();
    m_output.append(m_heading_level + 1, '#');
    m_output += format(" {}: `{}`\n", name_of(finding.severity), finding.rule);
    (*this)(Paragraph{{{finding.message}}});
    for (std::string& detail : block.collect_details()) {
      (*this)(ListItem{.line = {{std::move(detail)}}});
    }
    for (const Fix& fix : finding.fixes) {
      if (m_list_depth == 0) {
        begin_block();
        m_list_depth = 1;
      }
      m_output += &fix == &finding.fixes.front() ? "- **Fix:** " : "- **Or:** ";
      append_escaped_markdown(m_output, fix.summary);
      m_output += '\n';
      if (!fix.command.empty()) {
        m_output += format("  {0}sh\n  {1}\n  {0}\n", make_code_fence(fix.command), to_printable_text(fix.command));
      }
    }
    m_list_depth = 0;
  }

  void operator()(const CodeBlock& block) {
    const std::string fence = make_code_fence(block.text);
    begin_block();
    m_output += fence + (block.language == CodeLanguage::diff ? "diff\n" : "text\n");
    for (const std::string_view line : block.split_lines()) {
      m_output.append(to_printable_code(line)).append("\n");
    }
    m_output += fence + "\n";
  }

  void operator()(const StackDiagram& diagram) { (*this)(make_stack_table(diagram.layers)); }

  void operator()(const SizeChart& chart) { (*this)(make_size_table(*chart.sizes)); }

  void operator()(const Separator& /*separator*/) {}

  std::string take_output() && { return std::move(m_output); }

private:
  void begin_block() {
    m_output += '\n';
    m_list_depth = 0;
  }

  void write_row(const TableRow& row) {
    m_output += "| ";
    for (size_t level = 0; level < row.depth; ++level) {
      m_output += "&emsp;";
    }
    for (const Span& cell : row.cells) {
      append_markdown_span(m_output, cell);
      m_output += &cell == &row.cells.back() ? " |\n" : " | ";
    }
  }

  std::string m_output;
  /// The number of "#" in the last heading. Findings are one level below it.
  size_t m_heading_level = k_title_heading_level;
  /// 0 outside a list.
  size_t m_list_depth = 0;
};

} // namespace

std::string render_markdown(const Document& document) {
  MarkdownRenderer renderer(document);
  for (const Block& block : document.blocks) {
    std::visit(renderer, block);
  }
  return std::move(renderer).take_output();
}

} // namespace cuvet
