#include "output/document.hpp"

#include "diagnostics/rule_id.hpp"
#include "util/strings.hpp"

namespace cuvet {

std::vector<std::string> FindingBlock::collect_details() const {
  std::vector<std::string> details;
  // The subject of an odd-machine finding is its machines, so its message lists them already.
  if (machine_list == MachineList::shown && !finding->machines.empty() && !has_rule_id(*finding, RuleId::odd_machine)) {
    details.push_back("on " + format_list(finding->machines, 5));
  }
  if (finding->accepted) {
    details.push_back(finding->accepted->empty() ? "accepted" : "accepted: " + *finding->accepted);
    return details;
  }
  // This only avoids repetition: a message may name the file by its path in the archive, or by its package.
  if (!contains(finding->message, finding->within)) {
    details.push_back("in " + finding->within);
  }
  details.insert(details.end(), finding->evidence.begin(), finding->evidence.end());
  return details;
}

std::vector<std::string_view> CodeBlock::split_lines() const {
  std::vector<std::string_view> lines = split_nonempty(text, "\n");
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) {
      line.remove_suffix(1);
    }
  }
  return lines;
}

SpanStyle CodeBlock::get_line_style(std::string_view line) const {
  if (language != CodeLanguage::diff || line.empty()) {
    return SpanStyle::plain;
  }
  switch (line.front()) {
  case '+': return SpanStyle::success;
  case '-': return SpanStyle::error;
  case '@': return SpanStyle::info;
  default: return SpanStyle::plain;
  }
}

void Document::add_block(Block block) { blocks.push_back(std::move(block)); }

void Document::add_heading(Line line, size_t level) { add_block(Heading{level, std::move(line)}); }

void Document::add_section_title(std::string text) {
  add_block(Heading{.line = {{std::move(text)}}, .is_shown_in_text = false});
}

void Document::add_paragraph(Line line) { add_block(Paragraph{std::move(line)}); }

void Document::add_list_item(Line line, size_t depth) { add_block(ListItem{depth, std::move(line)}); }

void Document::add_table(Table table) {
  if (!table.rows.empty()) {
    add_block(std::move(table));
  }
}

void Document::add_finding(const Finding& finding, MachineList machine_list) {
  add_block(FindingBlock{&finding, machine_list});
}

void Document::add_findings(const std::vector<Finding>& findings, MachineList machine_list) {
  if (!findings.empty()) {
    add_section_title("Findings");
  }
  for (const Finding& finding : findings) {
    add_finding(finding, machine_list);
  }
}

void Document::add_separator() { add_block(Separator{}); }

SpanStyle get_verdict_style(Verdict verdict) {
  switch (verdict) {
  case Verdict::fails:
  case Verdict::partial: return SpanStyle::error;
  case Verdict::unknown: return SpanStyle::warning;
  case Verdict::runs: return SpanStyle::success;
  case Verdict::no_cuda: break;
  }
  return SpanStyle::muted;
}

SpanStyle get_severity_style(Severity severity) {
  switch (severity) {
  case Severity::error: return SpanStyle::error;
  case Severity::warning: return SpanStyle::warning;
  case Severity::note: break;
  }
  return SpanStyle::info;
}

} // namespace cuvet
