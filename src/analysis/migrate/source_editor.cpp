#include "analysis/migrate/source_editor.hpp"

#include "analysis/migrate/findings.hpp"
#include "analysis/migrate/removals.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

namespace cuvet::migration {
namespace {

// Whether `offset` is between two declarations at global scope.
bool is_between_declarations(const TokenizedSource& source, size_t offset) {
  const size_t next_index = source.find_code_token(offset);
  const auto encloses_offset = [&](TokenRange block) { return block.begin < next_index && next_index < block.end; };
  return source.is_one_of(next_index - 1, {"", ";", "}", "{"}) &&
         std::ranges::none_of(source.get_blocks(), encloses_offset);
}

// The offset after the file's leading comments, but before a comment that is attached to the first line of code.
size_t find_preamble_end(const TokenizedSource& source) {
  const std::string_view content = source.get_content();
  size_t preamble_end = content.size() - strip_utf8_bom(content).size();
  bool is_blank_or_copyright_line = true;
  for (size_t offset = preamble_end;;) {
    const Lexeme lexeme = lex_token(content.substr(offset));
    if (lexeme.kind == TokenKind::newline) {
      if (is_blank_or_copyright_line) {
        preamble_end = offset + lexeme.length;
      }
      is_blank_or_copyright_line = true;
    } else if (lexeme.kind == TokenKind::whitespace) {
      const std::string_view text = trim_whitespace(content.substr(offset, lexeme.length));
      is_blank_or_copyright_line =
          is_blank_or_copyright_line && (text.empty() || contains(to_lowercase(text), "copyright"));
    } else {
      return preamble_end;
    }
    offset += lexeme.length;
  }
}

// Where a new #include goes among those that precede its first use.
enum class IncludePosition : uint8_t {
  /// Before all of them except a precompiled header, which must stay first.
  first,
  /// After all of them, because they declare what the new header depends on.
  last,
};

// The offset after the include guard or `#pragma once`, and after the includes that must precede the new one.
size_t find_min_include_offset(const TokenizedSource& source, size_t first_use_offset, IncludePosition position) {
  size_t min_offset = 0;
  for (const IncludeDirective& include : source.get_includes()) {
    const std::string name = to_lowercase(get_file_name(include.name));
    const bool must_precede =
        position == IncludePosition::first ? name == "stdafx.h" || name == "pch.h" : !name.ends_with(".cu");
    if (must_precede && include.directive->next_line_offset <= first_use_offset) {
      min_offset = include.directive->next_line_offset;
    }
  }
  const std::vector<Directive>& directives = source.get_directives();
  if (!directives.empty() && source[directives[0].tokens.begin + 1] == "once") {
    return std::max(min_offset, directives[0].next_line_offset);
  }
  if (directives.size() > 1 && source[directives[0].tokens.begin] == "ifndef" &&
      source[directives[1].tokens.begin] == "define") {
    return std::max(min_offset, directives[1].next_line_offset);
  }
  return min_offset;
}

// The offset of a line at global scope that precedes all `use_indexes` and is active wherever one of them is.
size_t find_include_offset(const TokenizedSource& source, const std::vector<size_t>& use_indexes,
                           IncludePosition position) {
  size_t first_use_offset = source.get_content().size();
  for (const size_t use_index : use_indexes) {
    first_use_offset = std::min<size_t>(first_use_offset, source.get_token(use_index).offset);
  }
  const size_t min_offset = find_min_include_offset(source, first_use_offset, position);
  size_t offset = find_preamble_end(source);
  for (const Directive& directive : source.get_directives()) {
    if (offset >= min_offset || directive.next_line_offset > first_use_offset) {
      break;
    }
    const auto is_visible_at = [&](size_t use_index) {
      return source.is_enclosing_branch(directive.next_branch_index, source.get_token(use_index).branch_index);
    };
    if (std::ranges::all_of(use_indexes, is_visible_at) &&
        is_between_declarations(source, directive.next_line_offset)) {
      offset = directive.next_line_offset;
    }
  }
  return offset;
}

} // namespace

void SourceEditor::apply(const MigrationRule& rule) {
  m_current_rule = rule.id;
  if (rule.apply != nullptr) {
    rule.apply(*this);
  }
}

void SourceEditor::replace(TokenRange range, std::string text, EditKind kind) {
  m_edits.push_back({source.get_token(range.begin).offset, source.get_end_offset(range.end - 1), std::move(text),
                     get_counted_rule(kind)});
}

void SourceEditor::insert(size_t offset, std::string text, EditKind kind) {
  m_edits.push_back({offset, offset, std::move(text), get_counted_rule(kind)});
}

void SourceEditor::require_header(std::string_view header, size_t use_index, EditKind kind) {
  const auto includes_header = [&](const IncludeDirective& include) {
    return (include.name == header || get_file_name(include.name) == header) &&
           include.directive->offset < source.get_token(use_index).offset &&
           source.is_enclosing_branch(include.directive->next_branch_index, source.get_token(use_index).branch_index);
  };
  if (std::ranges::none_of(source.get_includes(), includes_header)) {
    RequiredHeader& required_header = m_required_headers[header];
    required_header.use_indexes.push_back(use_index);
    if (kind == EditKind::primary) {
      required_header.rule = m_current_rule;
    }
  }
}

void SourceEditor::replace_include(const IncludeDirective& include, std::string_view header) {
  m_redirects.push_back({&include, header, m_current_rule});
}

void SourceEditor::report(size_t index, Severity severity, std::string message, std::string fix) {
  const bool is_downgraded = severity == Severity::error && source.get_branch(index).is_conditional;
  m_findings.push_back(make_file_finding(m_current_rule, is_downgraded ? Severity::warning : severity, file.path,
                                         source.get_line_number(index), std::move(message), std::move(fix)));
  if (is_downgraded) {
    m_findings.back().evidence.emplace_back("this code is under an #if, so only some builds compile it");
  }
}

std::vector<std::string_view> SourceEditor::collect_support_headers() const {
  std::vector<std::string_view> headers;
  for (const auto& [header, required_header] : m_required_headers) {
    headers.push_back(header);
  }
  for (const IncludeRedirect& redirect : m_redirects) {
    headers.push_back(redirect.header);
  }
  std::erase_if(headers, [](std::string_view header) { return !is_support_header(header); });
  return headers;
}

std::vector<TextEdit> SourceEditor::finish(const std::string& support_directory) {
  const auto format_header_name = [&](std::string_view header) {
    if (!is_support_header(header)) {
      return format("<{}>", header);
    }
    const std::string header_path = join_path(support_directory, header);
    return format("\"{}\"", make_relative_path(header_path, get_parent_directory(file.path)));
  };
  std::vector<TextEdit> edits;
  for (const auto& [header, required_header] : m_required_headers) {
    // nvcc includes the runtime implicitly in a .cu file, and at the top no project macro can break the header.
    const bool can_be_first =
        header == "cuvet_texture.h" && (file.path.ends_with(".cu") || file.path.ends_with(".cuh"));
    const size_t offset = find_include_offset(source, required_header.use_indexes,
                                              can_be_first ? IncludePosition::first : IncludePosition::last);
    edits.push_back({offset, offset,
                     format("#include {}{}", format_header_name(header), detect_line_ending(file.content, offset)),
                     required_header.rule});
  }
  for (const IncludeRedirect& redirect : m_redirects) {
    const auto name_offset = static_cast<size_t>(redirect.include->name.data() - file.content.data());
    edits.push_back({name_offset - 1, name_offset + redirect.include->name.size() + 1,
                     format_header_name(redirect.header), redirect.rule});
  }
  append_all(edits, std::move(m_edits));
  normalize_edits(edits);
  return edits;
}

} // namespace cuvet::migration
