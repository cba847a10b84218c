#include "analysis/migrate/source/tokenized_source.hpp"

#include <span>

namespace cuvet::migration {
namespace {

// Longer than any real declaration. The limit keeps the total cost of scans from many tokens linear.
constexpr size_t k_max_scan_tokens = 512;

} // namespace

std::string_view TokenizedSource::get_text(TokenRange range) const {
  const size_t begin_offset = get_token(range.begin).offset;
  return range.size() == 0 ? std::string_view()
                           : m_content.substr(begin_offset, get_end_offset(range.end - 1) - begin_offset);
}

int TokenizedSource::get_line_number(size_t index) const {
  return static_cast<int>(std::ranges::upper_bound(m_line_starts, get_token(index).offset) - m_line_starts.begin()) + 1;
}

size_t TokenizedSource::find_code_token(size_t offset) const {
  const std::span<const Token> code = std::span(m_tokens).first(m_code_range.end).subspan(m_code_range.begin);
  return m_code_range.begin +
         static_cast<size_t>(std::ranges::lower_bound(code, offset, {}, &Token::offset) - code.begin());
}

bool TokenizedSource::is_assignment(size_t index) const {
  return get_token(index).kind == TokenKind::punctuator && (*this)[index].ends_with('=') &&
         !is_one_of(index, {"==", "!=", "<=", ">="});
}

bool TokenizedSource::contains_any(TokenRange range, SpellingList spellings) const {
  for (size_t index = range.begin; index < range.end; ++index) {
    if (is_one_of(index, spellings)) {
      return true;
    }
  }
  return false;
}

std::vector<size_t> TokenizedSource::find_tokens(std::string_view name) const {
  std::vector<size_t> indexes;
  for (uint32_t entry_index = m_buckets[compute_bucket_index(name)]; entry_index != 0;
       entry_index = m_hash_entries[entry_index].previous_index) {
    if ((*this)[m_hash_entries[entry_index].token_index] == name) {
      indexes.push_back(m_hash_entries[entry_index].token_index);
    }
  }
  std::ranges::reverse(indexes);
  return indexes;
}

std::vector<TokenRange> TokenizedSource::split(TokenRange range, std::string_view separator) const {
  std::vector<TokenRange> parts;
  size_t begin = range.begin;
  for (size_t index = begin; index < range.end; index = skip_balanced(index)) {
    if ((*this)[index] == separator) {
      parts.push_back({begin, index});
      begin = index + 1;
    }
  }
  if (range.size() != 0) {
    parts.push_back({begin, range.end});
  }
  return parts;
}

std::vector<TokenRange> TokenizedSource::split_arguments(size_t name_index) const {
  return (*this)[name_index + 1] == "(" ? split(get_inner_range(name_index + 1)) : std::vector<TokenRange>();
}

size_t TokenizedSource::skip_template_arguments(size_t index) const {
  if ((*this)[index] != "<") {
    return index;
  }
  int depth = 0;
  for (size_t end = index; end < index + k_max_scan_tokens; end = skip_balanced(end)) {
    if (is_one_of(end, {"", ";", "{", "}", ")", "]", "&&", "||", "?"})) {
      break;
    }
    if ((*this)[end] == "<") {
      ++depth;
    } else if (is_one_of(end, {">", ">>", ">>>"})) {
      depth -= static_cast<int>(get_token(end).length);
    }
    if (depth <= 0) {
      return end + 1;
    }
  }
  return index;
}

size_t TokenizedSource::find_statement_start(size_t index) const {
  for (size_t step_count = 0; step_count < k_max_scan_tokens && !is_one_of(index - 1, {"", ";", "{", "(", "["});
       ++step_count) {
    if ((*this)[index - 1] == "}" && (*this)[index] != ",") {
      break;
    }
    index = get_token(index - 1).matching_bracket != 0 ? get_token(index - 1).matching_bracket : index - 1;
  }
  return index;
}

size_t TokenizedSource::find_operand_start(size_t last_index) const {
  for (size_t index = last_index;;) {
    if (is_one_of(index, {")", "]"}) && get_token(index).matching_bracket != 0) {
      index = get_token(index).matching_bracket;
      const bool has_more_tokens =
          is_identifier(index - 1) ? !is_one_of(index - 1, {"return", "else", "case", "do", "sizeof"})
                                   : (*this)[index - 1] == "]" || ((*this)[index - 1] == ")" && (*this)[index] == "[");
      if (!has_more_tokens) {
        return index;
      }
      --index;
    } else if (is_member_access(index) || ((*this)[index - 1] == "::" && is_identifier(index - 2))) {
      index -= 2;
    } else {
      return (*this)[index - 1] == "::" ? index - 1 : index;
    }
  }
}

size_t TokenizedSource::find_declared_type(size_t name_index) const {
  size_t index = name_index - 1;
  while (is_one_of(index, {"*", "&", "const", "volatile", "__restrict__", "__restrict"})) {
    --index;
  }
  if (is_one_of(index, {">", ">>"}) && is_identifier(index - 1)) {
    --index;
  }
  if (!is_identifier(index) ||
      is_one_of(index, {"return", "else", "case", "do", "sizeof", "new", "delete", "throw", "goto"}) ||
      !is_one_of(name_index + 1, {";", ",", "=", ")", "[", "(", "{", ":"})) {
    return 0;
  }
  // Distinguishes the declaration `T * name` from a multiplication.
  const bool can_start_declaration =
      is_identifier(index - 1) ? (*this)[index - 1] != "return"
                               : is_one_of(index - 1, {"", ";", "{", "}", "(", ",", "::", "<", ":", ")", ">"});
  return index + 1 == name_index || can_start_declaration ? index : 0;
}

const FunctionDefinition* TokenizedSource::find_enclosing_function(size_t index) const {
  const auto match = std::ranges::upper_bound(m_functions, index, {},
                                              [](const FunctionDefinition& function) { return function.body.end; });
  return match != m_functions.end() && match->head_index <= index ? &*match : nullptr;
}

const MacroDefinition* TokenizedSource::find_enclosing_macro(size_t index) const {
  const auto match =
      std::ranges::upper_bound(m_macros, index, {}, [](const MacroDefinition& macro) { return macro.body.end; });
  return match != m_macros.end() && match->body.contains(index) ? &*match : nullptr;
}

bool TokenizedSource::is_enclosing_branch(uint32_t outer_index, uint32_t inner_index) const {
  while (inner_index > outer_index) {
    inner_index = m_branches[inner_index].parent_index;
  }
  return inner_index == outer_index;
}

bool TokenizedSource::has_token_in_sibling_branch(size_t index, std::string_view name) const {
  return std::ranges::any_of(find_tokens(name), [&](size_t other_index) {
    return get_branch(index).is_conditional &&
           get_branch(other_index).first_sibling_index == get_branch(index).first_sibling_index &&
           get_token(other_index).branch_index != get_token(index).branch_index;
  });
}

} // namespace cuvet::migration
