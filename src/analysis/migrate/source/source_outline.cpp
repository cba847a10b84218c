// Finds the function definitions and declared names of a file from its bracket structure, without type information.

#include "analysis/migrate/source/tokenized_source.hpp"

namespace cuvet::migration {
namespace {

// The index of the "(" that opens the parameter list in `head`, or 0.
size_t find_parameter_list(const TokenizedSource& source, TokenRange head) {
  size_t open_index = 0;
  for (size_t index = head.begin; index < head.end; index = source.skip_balanced(index)) {
    if (source[index] == "template") {
      index = source.skip_template_arguments(index + 1) - 1;
    } else if (source[index] == "operator") {
      // Skips the operator's symbol, which is a pair of brackets in `operator()`.
      index = source.skip_balanced(index + 1);
      while (index < head.end && source[index] != "(") {
        ++index;
      }
      return index < head.end ? index : 0;
    } else if (source[index] == "=" || source.is_one_of(index, {"namespace", "class", "struct", "union", "enum"})) {
      // Any earlier parentheses were the arguments of a macro.
      open_index = 0;
      if (source[index] == "=") {
        break;
      }
    } else if (source.is_one_of(index, {":", "->"}) && open_index != 0) {
      break;
    } else if (source[index] == "(" &&
               !source.is_one_of(index - 1, {"__launch_bounds__", "__attribute__", "__declspec", "__align__", "alignas",
                                             "throw", "noexcept", "decltype"})) {
      open_index = index;
    }
  }
  return open_index;
}

size_t find_function_name(const TokenizedSource& source, size_t open_index, size_t head_index) {
  size_t name_index = open_index - 1;
  if (source[name_index] == ">") {
    while (name_index > head_index && source.skip_template_arguments(name_index + 1) != open_index) {
      --name_index;
    }
  }
  return source.is_identifier(name_index) && !source.contains_any({head_index, open_index}, {"operator"}) ? name_index
                                                                                                          : 0;
}

} // namespace

void TokenizedSource::parse_block(TokenRange head, bool is_in_class, int depth) {
  const TokenRange body = get_inner_range(head.end);
  if (get_token(head.end - 1).kind == TokenKind::literal && (*this)[head.end - 2] == "extern") {
    parse_scope(body, /*is_in_class=*/false, depth + 1);
    return;
  }
  m_blocks.push_back({head.end, body.end + 1});
  if (const size_t open_index = find_parameter_list(*this, head); open_index != 0) {
    const size_t name_index = find_function_name(*this, open_index, head.begin);
    const bool is_member = is_in_class || (*this)[name_index - 1] == "::";
    m_functions.push_back({name_index, head.begin, get_inner_range(open_index), body, is_member});
  } else if (contains_any(head, {"namespace", "class", "struct", "union"}) && (*this)[head.end - 1] != "=") {
    parse_scope(body, /*is_in_class=*/!contains_any(head, {"namespace"}), depth + 1);
  } else if (contains_any(head, {"enum"})) {
    for (const TokenRange enumerator : split(body)) {
      m_declarations.push_back({enumerator.begin, is_in_class});
    }
  }
}

void TokenizedSource::parse_scope(TokenRange scope, bool is_in_class, int depth) {
  constexpr int k_max_depth = 100;
  size_t head_index = scope.begin;
  bool is_in_initializer = false;
  for (size_t index = scope.begin; index < scope.end && depth < k_max_depth; index = skip_balanced(index)) {
    const std::string_view text = (*this)[index];
    if (text == "{" && get_token(index).matching_bracket != 0) {
      parse_block({head_index, index}, is_in_class, depth);
    }
    if (text == ";" || text == "{" || text == "}" ||
        (text == ":" && is_one_of(index - 1, {"public", "private", "protected"}))) {
      head_index = skip_balanced(index);
      is_in_initializer = false;
    } else if (text == "=" || text == ",") {
      is_in_initializer = text == "=" && (*this)[head_index] != "template";
    } else if (is_identifier(index) && !is_in_initializer &&
               (is_identifier(index - 1) || is_one_of(index - 1, {"*", "&", ">", ">>", ",", "}", ")"})) &&
               is_one_of(index + 1, {";", ",", "=", "[", "(", "{", ":"})) {
      m_declarations.push_back({index, is_in_class});
    } else if (text == "(" && (*this)[index + 1] == "*" && is_identifier(index + 2) &&
               (*this)[skip_balanced(index)] == "(") {
      m_declarations.push_back({index + 2, is_in_class});
    }
  }
}

} // namespace cuvet::migration
