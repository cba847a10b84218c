#include "analysis/migrate/source/preprocessor_conditions.hpp"
#include "analysis/migrate/source/tokenized_source.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <bit>

namespace cuvet::migration {

/// Fills a TokenizedSource with tokens, branches and directives.
class SourceTokenizer {
public:
  SourceTokenizer(TokenizedSource& source, Version toolkit) : m_source(source), m_toolkit(toolkit) {}

  void tokenize() {
    m_source.m_tokens.reserve(m_source.m_content.size() / 2);
    m_source.m_tokens.emplace_back();
    bool is_line_start = true;
    for (Token token = read_token(); token.kind != TokenKind::end; token = read_token()) {
      if (is_line_start && get_text(token) == "#") {
        read_directive(token.offset);
      } else {
        is_line_start = token.kind == TokenKind::newline;
        if (!is_line_start && get_active_passes() != 0) {
          append_token(token, m_open_brackets);
        }
      }
    }
    m_source.m_code_range = {1, m_source.size()};
    m_source.m_tokens.emplace_back();
    for (Directive& directive : m_source.m_directives) {
      append_directive_tokens(directive);
    }
    m_source.m_tokens.shrink_to_fit();
    m_source.m_hash_entries.shrink_to_fit();
  }

private:
  struct OpenConditional {
    /// The passes in which an earlier branch is definitely taken.
    PassMask taken_passes = 0;
    bool has_unknown_condition = false;
    /// The brackets that are open at the #if, and at the end of its last active branch.
    std::vector<uint32_t> brackets_before;
    std::vector<uint32_t> brackets_after;
  };

  std::string_view get_text(const Token& token) const { return m_source.m_content.substr(token.offset, token.length); }
  PassMask get_active_passes() const { return m_source.m_branches[m_branch_index].passes; }

  Token read_token() {
    while (true) {
      const Lexeme lexeme = lex_token(m_source.m_content.substr(m_offset));
      m_offset += lexeme.length;
      if (lexeme.kind != TokenKind::whitespace) {
        return {.offset = static_cast<uint32_t>(m_offset - lexeme.length),
                .length = static_cast<uint32_t>(lexeme.length),
                .branch_index = m_branch_index & 0xffffffU,
                .kind = lexeme.kind};
      }
    }
  }

  void append_token(Token token, std::vector<uint32_t>& open_brackets) {
    const auto index = static_cast<uint32_t>(m_source.size());
    const char punctuator = token.kind == TokenKind::punctuator ? m_source.m_content[token.offset] : ' ';
    if (token.kind == TokenKind::identifier || token.kind == TokenKind::literal) {
      uint32_t& last_entry_index = m_source.m_buckets[m_source.compute_bucket_index(get_text(token))];
      m_source.m_hash_entries.push_back({index, last_entry_index});
      last_entry_index = static_cast<uint32_t>(m_source.m_hash_entries.size() - 1);
    } else if (punctuator == '(' || punctuator == '[' || punctuator == '{') {
      open_brackets.push_back(index);
    } else if (punctuator == ')' || punctuator == ']' || punctuator == '}') {
      // A closing brace discards the unclosed parentheses and square brackets in its block.
      while (punctuator == '}' && !open_brackets.empty() && m_source[open_brackets.back()] != "{") {
        open_brackets.pop_back();
      }
      if (!open_brackets.empty() &&
          (punctuator == '}' || m_source[open_brackets.back()] == (punctuator == ')' ? "(" : "["))) {
        token.matching_bracket = open_brackets.back();
        m_source.m_tokens[open_brackets.back()].matching_bracket = index;
        open_brackets.pop_back();
      }
    }
    m_source.m_tokens.push_back(token);
  }

  void read_directive(size_t offset) {
    const size_t begin = m_directive_tokens.size();
    m_directive_spellings.clear();
    for (Token token = read_token(); token.kind != TokenKind::end && token.kind != TokenKind::newline;
         token = read_token()) {
      m_directive_tokens.push_back(token);
      m_directive_spellings.push_back(get_text(token));
    }
    const std::string_view keyword = m_directive_spellings.empty() ? "" : m_directive_spellings[0];
    if (keyword == "if" || keyword == "ifdef" || keyword == "ifndef") {
      open_conditional();
    } else if ((keyword == "elif" || keyword == "else") && !m_open_conditionals.empty()) {
      exit_branch();
      enter_branch(m_source.m_branches[m_branch_index].parent_index,
                   m_source.m_branches[m_branch_index].first_sibling_index);
    } else if (keyword == "endif" && !m_open_conditionals.empty()) {
      exit_branch();
      m_open_brackets = m_open_conditionals.back().brackets_after;
      m_open_conditionals.pop_back();
      m_branch_index = m_source.m_branches[m_branch_index].parent_index;
    } else if (keyword == "define" && m_directive_spellings.size() > 1 && m_directive_spellings[1] == m_ifndef_macro) {
      // An include guard does not make its content conditional.
      m_source.m_branches[m_branch_index].is_conditional =
          m_source.m_branches[m_source.m_branches[m_branch_index].parent_index].is_conditional;
    }
    m_ifndef_macro = keyword == "ifndef" && m_directive_spellings.size() > 1 ? m_directive_spellings[1] : "";
    if (get_active_passes() != 0) {
      m_source.m_directives.push_back({{begin, m_directive_tokens.size()}, offset, m_offset, m_branch_index});
    }
  }

  void open_conditional() {
    constexpr size_t k_max_nesting_depth = 1000;
    if (m_open_conditionals.size() >= k_max_nesting_depth || m_open_brackets.size() >= k_max_nesting_depth) {
      throw Error("the nesting depth of #if directives or brackets exceeds the limit of {}", k_max_nesting_depth);
    }
    m_open_conditionals.push_back({.brackets_before = m_open_brackets, .brackets_after = m_open_brackets});
    enter_branch(m_branch_index, static_cast<uint32_t>(m_source.m_branches.size()));
  }

  void enter_branch(uint32_t parent_index, uint32_t first_sibling_index) {
    OpenConditional& conditional = m_open_conditionals.back();
    const ConditionPasses condition = evaluate_directive_condition(m_directive_spellings, m_toolkit);
    const ConditionalBranch parent = m_source.m_branches[parent_index];
    conditional.has_unknown_condition =
        conditional.has_unknown_condition || condition.possibly_true != condition.definitely_true;
    m_branch_index = static_cast<uint32_t>(m_source.m_branches.size());
    m_source.m_branches.push_back(
        {parent_index, first_sibling_index,
         static_cast<PassMask>(parent.passes & condition.possibly_true & ~conditional.taken_passes),
         parent.is_conditional || conditional.has_unknown_condition});
    conditional.taken_passes |= condition.definitely_true;
  }

  // Every branch starts with the same open brackets, because each may open or close the same one.
  void exit_branch() {
    if (get_active_passes() != 0) {
      m_open_conditionals.back().brackets_after = m_open_brackets;
    }
    m_open_brackets = m_open_conditionals.back().brackets_before;
  }

  MacroDefinition parse_macro_definition(size_t name_index, size_t end_index) const {
    const size_t next_index = name_index + 1;
    if (m_source[next_index] != "(" || m_source.get_end_offset(name_index) != m_source.get_token(next_index).offset) {
      return {.name_index = name_index, .body = {next_index, end_index}};
    }
    return {.name_index = name_index,
            .parameters = m_source.get_inner_range(next_index),
            .body = {m_source.skip_balanced(next_index), end_index},
            .is_function_like = true};
  }

  void append_directive_tokens(Directive& directive) {
    const size_t keyword_index = m_source.size();
    std::vector<uint32_t> open_brackets;
    for (size_t index = directive.tokens.begin; index < directive.tokens.end; ++index) {
      append_token(m_directive_tokens[index], open_brackets);
    }
    directive.tokens = {keyword_index, m_source.size()};
    m_source.m_tokens.emplace_back();

    if (m_source[keyword_index] == "define" && m_source.is_identifier(keyword_index + 1)) {
      m_source.m_macros.push_back(parse_macro_definition(keyword_index + 1, directive.tokens.end));
    } else if (m_source[keyword_index] == "include") {
      const std::string_view header_name = m_source.get_text({keyword_index + 1, directive.tokens.end});
      if (header_name.size() > 2 && (header_name[0] == '"' || header_name[0] == '<')) {
        m_source.m_includes.push_back({header_name.substr(1, header_name.find_first_of("\">", 1) - 1), &directive});
      }
    }
  }

  TokenizedSource& m_source;
  Version m_toolkit;
  size_t m_offset = 0;
  uint32_t m_branch_index = 0;
  std::vector<uint32_t> m_open_brackets;
  std::vector<OpenConditional> m_open_conditionals;
  std::vector<Token> m_directive_tokens;
  std::vector<std::string_view> m_directive_spellings;
  std::string_view m_ifndef_macro;
};

TokenizedSource::TokenizedSource(std::string_view content, Version toolkit)
    : m_content(content), m_buckets(std::bit_ceil(content.size() / 32 + 1)) {
  for (size_t offset = content.find('\n'); offset != std::string_view::npos; offset = content.find('\n', offset + 1)) {
    m_line_starts.push_back(static_cast<uint32_t>(offset + 1));
  }
  SourceTokenizer(*this, toolkit).tokenize();
  parse_scope(m_code_range, /*is_in_class=*/false, /*depth=*/0);
}

} // namespace cuvet::migration
