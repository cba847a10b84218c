#pragma once

// The content of a report for human readers. Each command builds a Document (output/reports/), and text.cpp,
// markdown.cpp and html.cpp render it. Strings in a Document are unescaped: each renderer escapes all of them.

#include "cuvet/report.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cuvet {

enum class SpanStyle : uint8_t { plain, strong, error, warning, success, info, muted };

struct Span {
  std::string text;
  SpanStyle style = SpanStyle::plain;
};

using Line = std::vector<Span>;

struct Heading {
  /// 1 or 2.
  size_t level = 1;
  Line line;
  bool is_shown_in_text = true;
};

struct Paragraph {
  Line line;
};

/// Consecutive items form one list, or a tree if their depths differ.
struct ListItem {
  /// 1 for a top-level item.
  size_t depth = 1;
  Line line;
};

struct TableRow {
  std::vector<Span> cells;
  /// Indents the first cell, for a row that is a child of the row above.
  size_t depth = 0;
};

struct Table {
  /// Markdown and HTML require one name for each column.
  std::vector<std::string> column_names;
  std::vector<TableRow> rows;
  /// The first cell of each row names the row.
  bool has_row_headers = true;
  bool is_header_shown_in_text = false;
  /// In levels of two spaces.
  size_t text_indent = 0;

  void add_row(std::vector<Span> cells) { rows.push_back({std::move(cells)}); }
};

/// Whether a finding lists the snapshots that it applies to.
enum class MachineList : uint8_t { hidden, shown };

struct FindingBlock {
  const Finding* finding = nullptr;
  MachineList machine_list = MachineList::hidden;

  /// The lines between the message and the fixes: machines, archive, and evidence or the reason for acceptance.
  std::vector<std::string> collect_details() const;
};

enum class CodeLanguage : uint8_t { plain, diff };

/// Preformatted lines, which are never wrapped at words.
struct CodeBlock {
  CodeLanguage language = CodeLanguage::plain;
  std::string text;

  /// The nonempty lines, without their LF or CRLF.
  std::vector<std::string_view> split_lines() const;
  SpanStyle get_line_style(std::string_view line) const;
};

/// The layers of the CUDA stack, from the GPU to the device code.
struct StackDiagram {
  std::span<const ChainLink> layers;
};

/// Bytes of device code for each architecture.
struct SizeChart {
  const CodeSizes* sizes = nullptr;
};

/// An empty line in text. Markdown and HTML separate all blocks already.
struct Separator {};

using Block =
    std::variant<Heading, Paragraph, ListItem, Table, FindingBlock, CodeBlock, StackDiagram, SizeChart, Separator>;

/// Points into the report that it was built from, which must outlive it.
struct Document {
  /// The command's name, such as "check". Text omits it.
  std::string command;
  /// The overall result; may be empty. Text omits it.
  Span title;
  std::vector<Block> blocks;

  void add_block(Block block);
  void add_heading(Line line, size_t level = 1);
  /// A top-level heading that text omits.
  void add_section_title(std::string text);
  void add_paragraph(Line line);
  void add_list_item(Line line, size_t depth = 1);
  /// Does nothing if `table` has no rows.
  void add_table(Table table);
  void add_finding(const Finding& finding, MachineList machine_list = MachineList::hidden);
  /// Adds a "Findings" section, unless `findings` is empty.
  void add_findings(const std::vector<Finding>& findings, MachineList machine_list = MachineList::hidden);
  void add_separator();
};

enum class DocumentLayout : uint8_t {
  /// Compact, for a terminal or a log.
  text,
  /// Self-contained, for Markdown and HTML: it also has what the text format omits or prints on another stream.
  page,
};

struct DocumentOptions {
  DocumentLayout layout = DocumentLayout::text;
  bool is_verbose = false;
  /// The terminal's width in columns, or 0 for no limit.
  size_t max_width = 0;
};

SpanStyle get_verdict_style(Verdict verdict);
SpanStyle get_severity_style(Severity severity);

} // namespace cuvet
