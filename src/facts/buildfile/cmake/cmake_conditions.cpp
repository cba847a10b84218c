#include "facts/buildfile/cmake/cmake.hpp"
#include "facts/buildfile/lexical.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <array>

namespace cuvet::project {

class CmakeInterpreter::ConditionEvaluator {
public:
  ConditionEvaluator(CmakeInterpreter& cmake, CmakeArguments arguments)
      : m_cmake(cmake), m_arguments(std::move(arguments)) {}

  // AND and OR have the same precedence, and are left-associative.
  Tristate evaluate_expression() {
    Tristate result = evaluate_unary();
    while (m_next_index < m_arguments.size() && !accept_keyword(")")) {
      if (accept_keyword("AND")) {
        result = combine_and(result, evaluate_unary());
      } else if (accept_keyword("OR")) {
        result = combine_or(result, evaluate_unary());
      } else {
        // A conditional value expanded to several arguments.
        m_has_unexpected_argument = true;
        ++m_next_index;
      }
    }
    return m_has_unexpected_argument ? Tristate::unknown : result;
  }

private:
  bool accept_keyword(std::string_view keyword) {
    const bool is_match = m_next_index < m_arguments.size() && !m_arguments[m_next_index].is_quoted &&
                          m_arguments[m_next_index].text.str() == keyword;
    if (is_match) {
      ++m_next_index;
    }
    return is_match;
  }

  CmakeArgument consume_argument() {
    return m_next_index < m_arguments.size() ? m_arguments[m_next_index++] : CmakeArgument();
  }

  TrackedString resolve_argument(const CmakeArgument& argument) const {
    return argument.is_quoted || !argument.text.is_certain()
               ? argument.text
               : m_cmake.find_variable(argument.text.str()).value_or(argument.text);
  }

  Tristate is_defined(const std::string& name) const {
    const TrackedString* exported =
        name.starts_with("ENV{")
            ? m_cmake.m_context.find_environment_variable(name.substr(4, name.size() - 5), m_cmake.m_exported_variables)
            : nullptr;
    const std::string variable_name = name.starts_with("CACHE{") ? name.substr(6, name.size() - 7) : name;
    const auto value = exported != nullptr ? *exported : m_cmake.find_variable(variable_name);
    return make_tristate(value.has_value(),
                         !value || (value->get_origin().is_conditional == 0 && (*value)[0] != k_unknown_marker));
  }

  Tristate evaluate_unary() {
    const auto nesting_guard =
        m_cmake.m_context.enter_nested_scope(m_arguments.empty() ? SourceOffset() : m_arguments[0].text.get_origin());
    if (accept_keyword("NOT")) {
      return negate_tristate(evaluate_unary());
    }
    if (accept_keyword("(")) {
      return evaluate_expression();
    }
    if (accept_keyword("DEFINED")) {
      return is_defined(consume_argument().text.str());
    }
    if (accept_keyword("EXISTS") || accept_keyword("IS_DIRECTORY")) {
      const TrackedString path = consume_argument().text;
      return make_tristate(!path.empty() && m_cmake.m_context.files.exists(path.str()), path.is_certain());
    }
    if (accept_keyword("TARGET")) {
      const auto entry = m_cmake.m_targets.find(consume_argument().text.str());
      return make_tristate(true, /*is_certain=*/entry != m_cmake.m_targets.end() && !entry->second.is_conditional);
    }
    if (accept_keyword("COMMAND")) {
      return make_tristate(true,
                           /*is_certain=*/m_cmake.m_functions.contains(to_lowercase(consume_argument().text.str())));
    }
    if (accept_keyword("POLICY") || accept_keyword("IS_ABSOLUTE") || accept_keyword("IS_SYMLINK") ||
        accept_keyword("TEST")) {
      consume_argument();
      return Tristate::unknown;
    }
    return evaluate_comparison(consume_argument());
  }

  Tristate match_regex(const TrackedString& value, const TrackedString& pattern) {
    const RE2 expression(pattern.str(), RE2::Quiet);
    const bool is_certain = expression.ok() && value.is_certain() && pattern.is_certain();
    std::array<re2::StringPiece, 5> groups;
    const int group_count = std::min(expression.NumberOfCapturingGroups() + 1, static_cast<int>(groups.size()));
    const bool is_match =
        is_certain && expression.Match(value.str(), 0, value.size(), RE2::UNANCHORED, groups.data(), group_count);
    for (size_t i = 0; i < groups.size(); ++i) {
      const re2::StringPiece group = groups.at(i);
      TrackedString group_text;
      if (!is_certain) {
        group_text = TrackedString::make_unknown(value.get_origin());
      } else if (!group.empty()) {
        group_text = value.slice(static_cast<size_t>(group.data() - value.str().data()), group.size());
      }
      m_cmake.m_scopes.back()[format("CMAKE_MATCH_{}", i)] = std::move(group_text);
    }
    return make_tristate(is_match, is_certain);
  }

  Tristate evaluate_truthiness(const CmakeArgument& argument) const {
    const std::string text = to_lowercase(argument.text.str());
    if (!argument.text.is_certain()) {
      return Tristate::unknown;
    }
    if (is_false_constant(text) || is_one_of(text, {"on", "yes", "true", "y"}) || Version::parse(text)) {
      return make_tristate(!is_false_constant(text));
    }
    const TrackedString value = argument.is_quoted ? TrackedString() : m_cmake.get_variable(argument.text.str());
    return make_tristate(!is_false_constant(value.str()), value.is_certain());
  }

  Tristate evaluate_comparison(const CmakeArgument& left) {
    if (accept_keyword("MATCHES")) {
      return match_regex(resolve_argument(left), consume_argument().text);
    }
    if (accept_keyword("IN_LIST")) {
      const TrackedString list = m_cmake.get_variable(consume_argument().text.str());
      const TrackedStrings items = list.split_fields(";");
      const TrackedString item = resolve_argument(left);
      return make_tristate(std::ranges::find(items, item.str(), &TrackedString::str) != items.end(),
                           (list + item).is_certain());
    }
    for (const std::string_view kind : {"", "STR", "VERSION_"}) {
      for (const auto& [name, relation] :
           {std::pair("EQUAL", "=="), {"LESS", "<"}, {"GREATER", ">"}, {"LESS_EQUAL", "<="}, {"GREATER_EQUAL", ">="}}) {
        if (accept_keyword(std::string(kind) + name)) {
          return compare_operands(kind, relation, resolve_argument(left), resolve_argument(consume_argument()));
        }
      }
    }
    return evaluate_truthiness(left);
  }

  static std::strong_ordering compare_doubles(double left, double right) {
    if (left < right) {
      return std::strong_ordering::less;
    }
    return left > right ? std::strong_ordering::greater : std::strong_ordering::equal;
  }

  // `kind` is the prefix of the operator: "STR", "VERSION_", or empty for numbers.
  static Tristate compare_operands(std::string_view kind, std::string_view relation, const TrackedString& left,
                                   const TrackedString& right) {
    if (!(left + right).is_certain()) {
      return Tristate::unknown;
    }
    if (kind == "STR") {
      return make_tristate(matches_relation(left.str() <=> right.str(), relation));
    }
    if (kind.empty()) {
      const auto is_number = [](const TrackedString& text) { return is_digit(text[text[0] == '-' ? 1 : 0]); };
      const auto parse_double = [](const TrackedString& text) { return std::strtod(text.str().c_str(), nullptr); };
      return make_tristate(is_number(left) && is_number(right) &&
                           matches_relation(compare_doubles(parse_double(left), parse_double(right)), relation));
    }
    const auto parse_version = [](const TrackedString& text) {
      return Version::parse_prefix(text.str()).value_or(Version());
    };
    return make_tristate(matches_relation(parse_version(left) <=> parse_version(right), relation));
  }

  CmakeInterpreter& m_cmake;
  CmakeArguments m_arguments;
  size_t m_next_index = 0;
  bool m_has_unexpected_argument = false;
};

Tristate CmakeInterpreter::evaluate_condition(const CmakeCommand& command) {
  return ConditionEvaluator(*this, evaluate_arguments(command)).evaluate_expression();
}

} // namespace cuvet::project
