#pragma once

#include "analysis/migrate/source/lexer.hpp"
#include "util/version.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cuvet::migration {

/// The nvcc compilation passes in which a token is active, one bit per pass.
using PassMask = uint8_t;
inline constexpr PassMask k_host_pass = 1;
inline constexpr PassMask k_oldest_gpu_pass = 2;
inline constexpr PassMask k_volta_pass = 4;
inline constexpr PassMask k_newest_gpu_pass = 8;
inline constexpr PassMask k_current_gpu_passes = k_volta_pass | k_newest_gpu_pass;
inline constexpr PassMask k_all_passes = k_host_pass | k_oldest_gpu_pass | k_current_gpu_passes;

struct Token {
  uint32_t offset = 0;
  uint32_t length = 0;
  /// The index of the matching bracket; 0 for an unmatched bracket or any other token.
  uint32_t matching_bracket = 0;
  /// 24 bits, because tokens dominate memory use. A file within the size limit has fewer than 2^24 branches.
  uint32_t branch_index : 24 = 0;
  TokenKind kind = TokenKind::end;
};

/// The token indexes [begin, end).
struct TokenRange {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end > begin ? end - begin : 0; }
  bool contains(size_t index) const { return index >= begin && index < end; }
};

/// One branch of an #if. Branch 0 is the whole file.
struct ConditionalBranch {
  uint32_t parent_index = 0;
  /// The first branch of the same #if.
  uint32_t first_sibling_index = 0;
  PassMask passes = k_all_passes;
  /// This branch or an enclosing one depends on a macro whose value is unknown.
  bool is_conditional = false;
};

struct Directive {
  /// Starts after the "#".
  TokenRange tokens;
  /// The byte offsets of the "#" and of the next line.
  size_t offset = 0;
  size_t next_line_offset = 0;
  /// The branch that contains the next line.
  uint32_t next_branch_index = 0;
};

struct IncludeDirective {
  std::string_view name;
  const Directive* directive = nullptr;
};

struct MacroDefinition {
  size_t name_index = 0;
  /// Without the parentheses.
  TokenRange parameters;
  TokenRange body;
  bool is_function_like = false;
};

struct FunctionDefinition {
  /// 0 for an operator.
  size_t name_index = 0;
  /// The first token of the declaration.
  size_t head_index = 0;
  /// Both exclude their brackets.
  TokenRange parameters;
  TokenRange body;
  bool is_member = false;
};

/// A name declared outside any function.
struct Declaration {
  size_t name_index = 0;
  bool is_member = false;
};

/// Macros and constants are conventionally named without lowercase letters.
inline bool has_no_lowercase(std::string_view name) {
  return std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
}

using SpellingList = std::initializer_list<std::string_view>;

/// The tokens of a C, C++ or CUDA file, without the #if branches that the toolkit version excludes. The code tokens
/// come first, then those of each directive. An empty sentinel token surrounds each sequence, and an out-of-range index
/// yields one too, so `index - 1` and `index + 1` need no bounds check.
class TokenizedSource {
public:
  /// `content` must outlive this object.
  TokenizedSource(std::string_view content, Version toolkit);
  TokenizedSource(const TokenizedSource&) = delete;

  std::string_view get_content() const { return m_content; }
  size_t size() const { return m_tokens.size(); }
  const Token& get_token(size_t index) const { return m_tokens[index < size() ? index : 0]; }
  std::string_view operator[](size_t index) const {
    return {m_content.data() + get_token(index).offset, get_token(index).length};
  }
  /// The source text of `range`, including the whitespace and comments between its tokens.
  std::string_view get_text(TokenRange range) const;
  size_t get_end_offset(size_t index) const { return get_token(index).offset + get_token(index).length; }
  int get_line_number(size_t index) const;
  /// The index of the first code token that starts at or after the byte `offset`.
  size_t find_code_token(size_t offset) const;
  bool is_identifier(size_t index) const { return get_token(index).kind == TokenKind::identifier; }
  bool is_one_of(size_t index, SpellingList spellings) const {
    return std::ranges::find(spellings, (*this)[index]) != spellings.end();
  }
  bool is_assignment(size_t index) const;
  bool is_member_access(size_t index) const { return is_one_of(index - 1, {".", "->"}); }
  bool is_in_directive(size_t index) const { return index >= m_code_range.end; }
  bool contains_any(TokenRange range, SpellingList spellings) const;
  /// The indexes of all identifiers and literals spelled `name`.
  std::vector<size_t> find_tokens(std::string_view name) const;

  /// The index of the next token at the same bracket depth.
  size_t skip_balanced(size_t index) const {
    return (get_token(index).matching_bracket > index ? get_token(index).matching_bracket : index) + 1;
  }
  /// The tokens enclosed by the bracket at `open_index`.
  TokenRange get_inner_range(size_t open_index) const { return {open_index + 1, skip_balanced(open_index) - 1}; }
  /// Splits `range` at each `separator` outside brackets. An empty range has no parts.
  std::vector<TokenRange> split(TokenRange range, std::string_view separator = ",") const;
  /// The arguments of the call whose callee is at `name_index`.
  std::vector<TokenRange> split_arguments(size_t name_index) const;
  /// The index after the template argument list that opens at `index`, or `index` if none opens there.
  size_t skip_template_arguments(size_t index) const;
  /// Scans backwards to a semicolon, a brace or an opening bracket.
  size_t find_statement_start(size_t index) const;
  /// The first token of a postfix expression such as `a.b[1]->c()`, given its last token.
  size_t find_operand_start(size_t last_index) const;
  /// The index of the type name in the declaration of `name_index`; 0 if that token is not a declarator.
  size_t find_declared_type(size_t name_index) const;

  TokenRange get_code_range() const { return m_code_range; }
  const std::vector<Directive>& get_directives() const { return m_directives; }
  const std::vector<IncludeDirective>& get_includes() const { return m_includes; }
  const std::vector<MacroDefinition>& get_macros() const { return m_macros; }
  const std::vector<FunctionDefinition>& get_functions() const { return m_functions; }
  const std::vector<Declaration>& get_declarations() const { return m_declarations; }
  /// The brace-enclosed ranges of functions, classes, namespaces and initializers.
  const std::vector<TokenRange>& get_blocks() const { return m_blocks; }
  /// Null if the token is outside every function. A function includes its declaration specifiers and parameters.
  const FunctionDefinition* find_enclosing_function(size_t index) const;
  const MacroDefinition* find_enclosing_macro(size_t index) const;

  const ConditionalBranch& get_branch(size_t index) const { return m_branches[get_token(index).branch_index]; }
  bool is_enclosing_branch(uint32_t outer_index, uint32_t inner_index) const;
  /// Whether another branch of the #if that encloses `index` has a token spelled `name`.
  bool has_token_in_sibling_branch(size_t index, std::string_view name) const;

private:
  friend class SourceTokenizer;
  /// An identifier or literal, linked to the previous entry of its bucket.
  struct HashEntry {
    uint32_t token_index = 0;
    uint32_t previous_index = 0;
  };

  size_t compute_bucket_index(std::string_view text) const {
    return std::hash<std::string_view>()(text) & (m_buckets.size() - 1);
  }
  void parse_scope(TokenRange scope, bool is_in_class, int depth);
  void parse_block(TokenRange head, bool is_in_class, int depth);

  std::string_view m_content;
  std::vector<Token> m_tokens;
  /// For each bucket, the index of its last entry in `m_hash_entries`. Entry 0 terminates every chain.
  std::vector<uint32_t> m_buckets;
  std::vector<HashEntry> m_hash_entries = {{}};
  TokenRange m_code_range;
  std::vector<uint32_t> m_line_starts;
  std::vector<ConditionalBranch> m_branches = {{}};
  std::vector<Directive> m_directives;
  std::vector<IncludeDirective> m_includes;
  std::vector<MacroDefinition> m_macros;
  std::vector<FunctionDefinition> m_functions;
  std::vector<Declaration> m_declarations;
  std::vector<TokenRange> m_blocks;
};

} // namespace cuvet::migration
