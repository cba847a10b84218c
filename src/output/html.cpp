#include "output/html.hpp"

#include "output/escape.hpp"
#include "output/result_format.hpp"
#include "util/format.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// The classes "strong" to "muted" are the names of SpanStyle.
constexpr std::string_view k_html_prologue = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --border: #8884; --gray: #6b7280; --red: #c62828; --yellow: #9a6700; --green: #1a7f37; --blue: #0969da; }
@media (prefers-color-scheme: dark) { :root { --gray: #9ca3af; --red: #ff8a80; --yellow: #e3b341; --green: #56d364; --blue: #79c0ff; } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { margin: 0 0 1rem; }
h2 { margin-top: 2.2rem; font-size: 1.15rem; }
h3 { margin: 1.2rem 0 .4rem; font-size: 1rem; }
small { color: var(--gray); }
.strong { font-weight: bold; }
.error { --accent: var(--red); }
.warning { --accent: var(--yellow); }
.success { --accent: var(--green); }
.info { --accent: var(--blue); }
.muted { --accent: var(--gray); }
h1, th, td, span, .stack b, article b { color: var(--accent); }
.table { overflow-x: auto; }
table { border-collapse: collapse; }
th, td { padding: .3rem .9rem .3rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--border); overflow-wrap: normal; }
tbody th { font-weight: normal; min-width: 12rem; padding-left: calc(var(--depth, 0) * 1.2rem); overflow-wrap: anywhere; }
td[class] { white-space: nowrap; }
.stack { display: flex; flex-wrap: wrap; gap: .5rem 1.4rem; margin: 0; padding: 0; list-style: none; }
.stack li { position: relative; flex: 1 1 8rem; padding: .5rem .7rem; border: 2px solid var(--accent); border-radius: 6px; }
.stack li + li::before { content: "\2192"; position: absolute; left: -1.2rem; top: 30%; color: var(--gray); }
.stack li:not(.success) { border-style: dashed; }
.stack small, .stack b { display: block; }
article { margin: 1rem 0; padding: .1rem 1rem; border-left: 4px solid var(--accent); }
article p, article ul { margin: .4rem 0; }
pre { margin: .3rem 0; padding: .5rem .7rem; background: #8882; border-radius: 4px; white-space: pre-wrap; }
.bars { display: grid; grid-template-columns: 7rem 5.5rem 1fr; gap: .15rem .5rem; align-items: center; }
.bars i { height: .8rem; min-width: 1px; background: #4c78a8; }
</style>
)html";

std::string_view get_class_attribute(SpanStyle style) {
  switch (style) {
  case SpanStyle::strong: return R"( class="strong")";
  case SpanStyle::error: return R"( class="error")";
  case SpanStyle::warning: return R"( class="warning")";
  case SpanStyle::success: return R"( class="success")";
  case SpanStyle::info: return R"( class="info")";
  case SpanStyle::muted: return R"( class="muted")";
  case SpanStyle::plain: break;
  }
  return "";
}

class HtmlRenderer {
public:
  explicit HtmlRenderer(const Document& document) : m_output(k_html_prologue) {
    const std::string command = "cuvet " + document.command;
    const bool has_title = !document.title.text.empty();
    write_element("title", {has_title ? format("{}: {}", command, document.title.text) : command});
    m_output += "\n</head>\n<body>\n";
    if (has_title) {
      write_element("small", {command});
    }
    write_element("h1", has_title ? document.title : Span{command});
    m_output += '\n';
  }

  void write_block(const Block& block) {
    if (!std::holds_alternative<ListItem>(block)) {
      close_lists(0);
    }
    std::visit(*this, block);
  }

  std::string take_output() && {
    close_lists(0);
    m_output += "</body>\n</html>\n";
    return std::move(m_output);
  }

  void operator()(const Heading& heading) {
    m_output += format("<h{}>", heading.level + 1);
    write_spans(heading.line);
    m_output += format("</h{}>\n", heading.level + 1);
  }

  void operator()(const Paragraph& paragraph) {
    m_output += "<p>";
    write_spans(paragraph.line);
    m_output += "</p>\n";
  }

  // The <li> stays open, because a deeper item that follows is nested in it.
  void operator()(const ListItem& item) {
    if (item.depth > m_list_depth) {
      m_output += "<ul><li>";
      ++m_list_depth;
    } else {
      close_lists(item.depth);
      m_output += "</li>\n<li>";
    }
    write_spans(item.line);
  }

  void operator()(const Table& table) {
    m_output += "<div class=\"table\"><table>\n<thead><tr>";
    for (const std::string& name : table.column_names) {
      write_element("th", {name}, R"( scope="col")");
    }
    m_output += "</tr></thead>\n<tbody>\n";
    for (const TableRow& row : table.rows) {
      m_output += "<tr>";
      for (const Span& cell : row.cells) {
        if (table.has_row_headers && &cell == &row.cells.front()) {
          write_element("th", cell, format(R"( scope="row" style="--depth: {}")", row.depth));
        } else {
          write_element("td", cell);
        }
      }
      m_output += "</tr>\n";
    }
    m_output += "</tbody>\n</table></div>\n";
  }

  void operator()(const FindingBlock& block) {
    const Finding& finding = *block.finding;
    m_output += format("<article{}>\n<p><b>{}</b> ", get_class_attribute(get_severity_style(finding.severity)),
                       name_of(finding.severity));
    write_element("code", {finding.rule});
    m_output += "<br>";
    write_text(finding.message);
    m_output += "</p>\n";
    for (std::string& detail : block.collect_details()) {
      (*this)(ListItem{.line = {{std::move(detail)}}});
    }
    close_lists(0);
    for (const Fix& fix : finding.fixes) {
      m_output += "<p><strong>Fix:</strong> ";
      write_text(fix.summary);
      m_output += format(" <small>({})</small></p>", name_of(fix.basis));
      if (!fix.command.empty()) {
        write_element("pre", {fix.command});
      }
    }
    m_output += "\n</article>\n";
  }

  void operator()(const CodeBlock& block) {
    m_output += "<pre>";
    for (const std::string_view line : block.split_lines()) {
      m_output.append("<span").append(get_class_attribute(block.get_line_style(line))).append(">");
      write_entities(to_printable_code(line));
      m_output += "</span>\n";
    }
    m_output += "</pre>\n";
  }

  void operator()(const StackDiagram& diagram) {
    m_output += R"(<ol class="stack">)";
    for (const ChainLink& layer : diagram.layers) {
      m_output += format("<li{}>", get_class_attribute(get_verdict_style(layer.verdict)));
      write_element("small", {layer.name});
      write_text(format_layer_value(layer));
      if (const std::string_view status = format_layer_status(layer); !status.empty()) {
        m_output += format("<b>{}</b>", status);
      }
      m_output += "</li>";
    }
    m_output += "</ol>\n";
  }

  void operator()(const SizeChart& chart) {
    uint64_t max_byte_count = 1;
    for (const auto& [arch, byte_count] : chart.sizes->bytes) {
      max_byte_count = std::max(max_byte_count, byte_count);
    }
    m_output += R"(<div class="bars">)";
    for (const auto& [arch, byte_count] : chart.sizes->bytes) {
      const double percent = 100.0 * static_cast<double>(byte_count) / static_cast<double>(max_byte_count);
      write_element("code", {arch});
      write_element("span", {format_byte_size(byte_count)});
      m_output += format(R"(<i style="width: {:.1f}%"></i>)", percent);
    }
    m_output += "</div>\n";
  }

  void operator()(const Separator& /*separator*/) {}

private:
  void close_lists(size_t remaining_depth) {
    for (; m_list_depth > remaining_depth; --m_list_depth) {
      m_output += "</li></ul>\n";
    }
  }

  // Text never goes into an attribute, so quotes need no entity.
  void write_entities(std::string_view printable_text) {
    for (const char c : printable_text) {
      switch (c) {
      case '<': m_output += "&lt;"; break;
      case '>': m_output += "&gt;"; break;
      case '&': m_output += "&amp;"; break;
      default: m_output += c;
      }
    }
  }

  void write_text(std::string_view text) { write_entities(to_printable_text(text)); }

  void write_element(std::string_view tag, const Span& content, std::string_view attributes = "") {
    m_output.append("<").append(tag).append(get_class_attribute(content.style)).append(attributes).append(">");
    write_text(content.text);
    m_output.append("</").append(tag).append(">");
  }

  void write_spans(const Line& line) {
    for (const Span& span : line) {
      if (span.style == SpanStyle::plain || span.text.empty()) {
        write_text(span.text);
      } else {
        write_element("span", span);
      }
    }
  }

  std::string m_output;
  /// The number of open <ul> elements.
  size_t m_list_depth = 0;
};

} // namespace

std::string render_html(const Document& document) {
  HtmlRenderer renderer(document);
  for (const Block& block : document.blocks) {
    renderer.write_block(block);
  }
  return std::move(renderer).take_output();
}

} // namespace cuvet
