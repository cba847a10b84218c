#include "facts/buildfile/python/python_syntax.hpp"

#include "facts/buildfile/lexical.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

using Node = PythonNode;
using NodeKind = PythonNode::Kind;

// Precedence levels, from the lowest to the highest.
constexpr size_t k_comparison_precedence = 2;
constexpr size_t k_bitwise_precedence = 3;
constexpr size_t k_precedence_count = 6;

bool is_binary_operator(std::string_view text, size_t precedence) {
  switch (precedence) {
  case 0: return text == "or";
  case 1: return text == "and";
  case k_comparison_precedence: return is_one_of(text, {"==", "!=", "<", "<=", ">", ">=", "in", "not", "is"});
  case k_bitwise_precedence: return is_one_of(text, {"|", "&", "^", "<<", ">>"});
  case 4: return text == "+" || text == "-";
  default: return is_one_of(text, {"*", "/", "//", "%", "**", "@"});
  }
}

template <typename... Children>
Node make_python_node(NodeKind kind, TrackedString text, Children... children) {
  Node node{kind, std::move(text)};
  (node.children.push_back(std::move(children)), ...);
  return node;
}

class LineParser {
public:
  LineParser(ReaderContext& context, const std::vector<TrackedPythonToken>& tokens)
      : m_context(context), m_tokens(tokens) {}

  bool is_at_end() const { return m_token_index >= m_tokens.size(); }
  bool is_next(std::string_view text) const {
    return !is_at_end() && m_tokens[m_token_index].text.str() == text &&
           (m_tokens[m_token_index].kind == PythonToken::Kind::identifier ||
            m_tokens[m_token_index].kind == PythonToken::Kind::punctuator);
  }
  bool accept_token(std::string_view text) {
    if (!is_next(text)) {
      return false;
    }
    ++m_token_index;
    return true;
  }
  TrackedString consume_token() { return is_at_end() ? TrackedString() : m_tokens[m_token_index++].text; }

  /// Skips tokens up to and including the next `terminator` outside brackets.
  void skip_to(std::string_view terminator) {
    for (int depth = 0; !is_at_end() && !(depth <= 0 && accept_token(terminator)); ++m_token_index) {
      if (is_next("(") || is_next("[") || is_next("{")) {
        ++depth;
      } else if (is_next(")") || is_next("]") || is_next("}")) {
        --depth;
      }
    }
  }

  Node parse_statement() {
    Node node;
    if (is_next("return") || is_next("raise") || is_next("break") || is_next("continue")) {
      node = {NodeKind::jump, consume_token()};
      node.children.push_back(is_at_end() ? Node() : parse_tuple());
    } else {
      node = parse_tuple();
      if (accept_token(":")) {
        parse_expression();
      }
      if (is_next("=") || is_next("+=")) {
        node = make_python_node(NodeKind::assignment, m_tokens[m_token_index].text, std::move(node));
        while (accept_token("=") || accept_token("+=")) {
          node.children.push_back(parse_tuple());
        }
      }
    }
    skip_to(";");
    return node;
  }

  Node parse_tuple(size_t precedence = 0) {
    Node first = precedence == 0 ? parse_expression() : parse_operation(precedence);
    if (!is_next(",")) {
      return first;
    }
    Node list = make_python_node(NodeKind::list, {}, std::move(first));
    while (accept_token(",") && !is_at_end() && !is_next("=") && !is_next(":")) {
      list.children.push_back(precedence == 0 ? parse_expression() : parse_operation(precedence));
    }
    return list;
  }

  Node parse_expression() {
    const auto nesting_guard =
        m_context.enter_nested_scope(is_at_end() ? SourceOffset() : m_tokens[m_token_index].text.get_origin());
    if (is_next("lambda")) {
      Node unknown{NodeKind::unknown, consume_token()};
      skip_to(":");
      parse_expression();
      return unknown;
    }
    Node value = parse_operation(0);
    if (!accept_token("if")) {
      return value;
    }
    Node condition = parse_operation(0);
    accept_token("else");
    return make_python_node(NodeKind::operation, "if", std::move(value), std::move(condition), parse_expression());
  }

  /// Parses items, arguments or parameters, up to and including `closing_bracket`.
  Node parse_items(std::string_view closing_bracket, bool are_parameters = false) {
    Node list{NodeKind::list};
    while (!is_at_end() && !accept_token(closing_bracket)) {
      Node item = parse_expression();
      if (accept_token(":")) {
        Node value = is_next(closing_bracket) ? Node() : parse_expression();
        if (!are_parameters) {
          list.kind = closing_bracket == "}" ? NodeKind::dictionary : NodeKind::unknown;
          list.children.push_back(std::exchange(item, std::move(value)));
        }
      }
      if (accept_token("=")) {
        item = make_python_node(NodeKind::keyword, item.text, parse_expression());
      }
      if (is_next("for")) {
        return parse_comprehension(std::move(item), closing_bracket);
      }
      list.children.push_back(std::move(item));
      // Records the comma, which distinguishes the tuple "(a,)" from "(a)".
      if (accept_token(",")) {
        list.text = ",";
      }
    }
    return list;
  }

private:
  Node parse_comprehension(Node element, std::string_view closing_bracket) {
    Node node = make_python_node(NodeKind::comprehension, consume_token(), std::move(element));
    node.children.push_back(parse_tuple(k_bitwise_precedence));
    accept_token("in");
    node.children.push_back(parse_operation(0));
    if (accept_token("if")) {
      node.children.push_back(parse_operation(0));
    }
    if (!accept_token(closing_bracket)) {
      node.kind = NodeKind::unknown;
      skip_to(closing_bracket);
    }
    return node;
  }

  Node parse_operation(size_t precedence) {
    if (precedence == k_precedence_count) {
      return parse_trailers(parse_atom());
    }
    if (precedence == k_comparison_precedence && is_next("not")) {
      const auto nesting_guard = m_context.enter_nested_scope(m_tokens[m_token_index].text.get_origin());
      TrackedString name = consume_token();
      return make_python_node(NodeKind::operation, std::move(name), parse_operation(precedence));
    }
    Node left = parse_operation(precedence + 1);
    for (int count = 0; !is_at_end() && is_next(m_tokens[m_token_index].text.str()) &&
                        is_binary_operator(m_tokens[m_token_index].text.str(), precedence);
         ++count) {
      TrackedString name = consume_token();
      if (name.str() == "not" && accept_token("in")) {
        name += " in";
      } else if (name.str() == "is" && accept_token("not")) {
        name += " not";
      }
      check_operation_count(count, name);
      left = make_python_node(NodeKind::operation, std::move(name), std::move(left), parse_operation(precedence + 1));
    }
    return left;
  }

  static void check_operation_count(int count, const TrackedString& token) {
    if (count > 200) {
      throw SyntaxError(token.get_origin(), "an expression is longer than the limit of 200 operations");
    }
  }

  Node parse_trailers(Node value) {
    for (int count = 0; is_next(".") || is_next("(") || is_next("["); ++count) {
      const TrackedString opener = consume_token();
      check_operation_count(count, opener);
      if (opener.str() == ".") {
        value = make_python_node(NodeKind::attribute, consume_token(), std::move(value));
        continue;
      }
      Node contents = parse_items(opener.str() == "(" ? ")" : "]");
      value = make_python_node(opener.str() == "(" ? NodeKind::call : NodeKind::subscript, opener, std::move(value));
      append_all(value.children,
                 contents.kind == NodeKind::list ? std::move(contents.children) : std::vector{std::move(contents)});
    }
    return value;
  }

  void append_fstring_parts(Node& concatenation, const TrackedString& text) {
    size_t consumed = 0;
    for (size_t offset = text.str().find('{'); offset != k_npos; offset = text.str().find('{', consumed)) {
      const size_t end = text[offset + 1] == '{' ? offset + 1 : std::min(text.size(), text.str().find('}', offset));
      concatenation.children.push_back({NodeKind::string, text.slice(consumed, offset - consumed)});
      const TrackedString field = text.slice(offset + 1, end - offset - 1);
      // A field with a nested field, a conversion or a format specification is not parsed.
      std::vector<TrackedPythonLine> lines;
      if (std::ranges::count(field.str(), '(') == std::ranges::count(field.str(), ')') &&
          field.str().find_first_of("{:!") == k_npos) {
        lines = tokenize_tracked_python(field);
      }
      concatenation.children.push_back(lines.empty() ? Node{NodeKind::unknown, field}
                                                     : LineParser(m_context, lines[0].tokens).parse_expression());
      consumed = end + 1;
    }
    concatenation.children.push_back({NodeKind::string, text.slice(consumed)});
  }

  Node parse_atom() {
    using Kind = PythonToken::Kind;
    Node concatenation{NodeKind::concatenation};
    for (; !is_at_end() &&
           (m_tokens[m_token_index].kind == Kind::string || m_tokens[m_token_index].kind == Kind::formatted_string);
         ++m_token_index) {
      if (m_tokens[m_token_index].kind == Kind::string) {
        concatenation.children.push_back({NodeKind::string, m_tokens[m_token_index].text});
      } else {
        append_fstring_parts(concatenation, m_tokens[m_token_index].text);
      }
    }
    if (!concatenation.children.empty() || is_at_end()) {
      return concatenation;
    }
    const Kind kind = m_tokens[m_token_index].kind;
    TrackedString text = consume_token();
    if (kind != Kind::punctuator) {
      return {kind == Kind::number ? NodeKind::number : NodeKind::name, std::move(text)};
    }
    const auto nesting_guard = m_context.enter_nested_scope(text.get_origin());
    if (const size_t bracket_index = std::string_view("([{").find(text[0]); bracket_index != k_npos) {
      Node contents = parse_items(std::string_view(")]}").substr(bracket_index, 1));
      if (text[0] == '{' && contents.children.empty()) {
        contents.kind = NodeKind::dictionary;
      }
      const bool is_parenthesized_expression =
          text[0] == '(' && contents.kind == NodeKind::list && contents.children.size() == 1 && contents.text.empty();
      return is_parenthesized_expression ? std::move(contents.children[0]) : std::move(contents);
    }
    return contains("-*~", text.str().substr(0, 1))
               ? make_python_node(NodeKind::operation, text, parse_trailers(parse_atom()))
               : Node{NodeKind::unknown, text};
  }

  ReaderContext& m_context;
  const std::vector<TrackedPythonToken>& m_tokens;
  size_t m_token_index = 0;
};

class BlockParser {
public:
  BlockParser(ReaderContext& context, const TrackedString& text)
      : m_context(context), m_lines(tokenize_tracked_python(text)) {}

  Node parse_block(size_t min_indent) {
    Node statements{NodeKind::block};
    const size_t indent = m_line_index < m_lines.size() ? std::max(min_indent, m_lines[m_line_index].indent) : 0;
    while (m_line_index < m_lines.size() && m_lines[m_line_index].indent >= min_indent) {
      if (m_lines[m_line_index].indent != indent) {
        throw SyntaxError(m_lines[m_line_index].tokens[0].text.get_origin(),
                          "the indentation does not match any enclosing block");
      }
      statements.children.push_back(parse_statement());
    }
    return statements;
  }

private:
  static Node parse_simple_statements(LineParser& line) {
    Node statements{NodeKind::block};
    while (!line.is_at_end()) {
      statements.children.push_back(line.parse_statement());
    }
    return statements;
  }

  Node parse_body(LineParser& line, size_t indent) {
    line.skip_to(":");
    return line.is_at_end() ? parse_block(indent + 1) : parse_simple_statements(line);
  }

  Node parse_statement() {
    const TrackedPythonLine& source_line = m_lines[m_line_index++];
    const auto nesting_guard = m_context.enter_nested_scope(source_line.tokens[0].text.get_origin());
    LineParser line(m_context, source_line.tokens);
    line.accept_token("async");
    if (line.accept_token("if") || line.accept_token("elif")) {
      Node branch = make_python_node(NodeKind::branch, {}, line.parse_expression());
      branch.children.push_back(parse_body(line, source_line.indent));
      if (m_line_index < m_lines.size() && m_lines[m_line_index].indent == source_line.indent &&
          is_one_of(m_lines[m_line_index].tokens[0].text.str(), {"elif", "else"})) {
        branch.children.push_back(parse_statement());
      }
      return branch;
    }
    if (line.accept_token("for")) {
      Node loop = make_python_node(NodeKind::loop, {}, line.parse_tuple(k_bitwise_precedence));
      line.accept_token("in");
      loop.children.push_back(line.parse_tuple());
      loop.children.push_back(parse_body(line, source_line.indent));
      return loop;
    }
    if (line.accept_token("def")) {
      TrackedString name = line.consume_token();
      line.accept_token("(");
      Node parameters = line.parse_items(")", /*are_parameters=*/true);
      Node function = make_python_node(NodeKind::function, std::move(name), parse_body(line, source_line.indent));
      append_all(function.children, std::move(parameters.children));
      return function;
    }
    if (line.is_next("class")) {
      return make_python_node(NodeKind::class_definition, {}, parse_body(line, source_line.indent));
    }
    if (line.is_next("else") || line.is_next("try") || line.is_next("with") || line.is_next("finally")) {
      return parse_body(line, source_line.indent);
    }
    // while, except, match and case become a branch with an unknown condition.
    const bool opens_block =
        source_line.tokens.back().kind == PythonToken::Kind::punctuator && source_line.tokens.back().text.str() == ":";
    return opens_block || line.is_next("except") || line.is_next("while")
               ? make_python_node(NodeKind::branch, {}, Node(), parse_body(line, source_line.indent))
               : parse_simple_statements(line);
  }

  ReaderContext& m_context;
  std::vector<TrackedPythonLine> m_lines;
  size_t m_line_index = 0;
};

} // namespace

PythonNode parse_python(ReaderContext& context, const TrackedString& text) {
  return BlockParser(context, text).parse_block(0);
}

} // namespace cuvet::project
