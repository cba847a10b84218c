#include "facts/buildfile/cmake/cmake_syntax.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet::project {
namespace {

class GeneratorExpressionEvaluator {
public:
  GeneratorExpressionEvaluator(ReaderContext& context, const TrackedString& text, GeneratorContext generator_context)
      : m_context(context), m_text(text), m_generator_context(generator_context) {}

  // Expands up to the first of `terminators` that is outside any nested expression.
  TrackedString expand_until(std::string_view terminators) {
    TrackedString result;
    while (m_offset < m_text.size() && terminators.find(m_text[m_offset]) == k_npos) {
      if (m_text.starts_with("$<", m_offset)) {
        result += evaluate_expression();
      } else {
        result.append(m_text, m_offset++, 1);
      }
    }
    return result;
  }

private:
  TrackedString evaluate_expression() {
    const SourceOffset origin = m_text.get_origin(m_offset);
    const auto nesting_guard = m_context.enter_nested_scope(origin);
    m_offset += 2;
    const TrackedString name = expand_until(":>");
    const bool has_single_argument = name.size() <= 1 || name.str().ends_with("_INTERFACE");
    TrackedStrings arguments;
    while (m_offset < m_text.size() && m_text[m_offset] != '>') {
      ++m_offset;
      arguments.push_back(expand_until(has_single_argument ? ">" : ",>"));
    }
    ++m_offset;
    if (name.str() == "COMMA" || name.str() == "SEMICOLON") {
      return {name.str() == "COMMA" ? "," : ";", origin};
    }
    if (arguments.empty()) {
      return TrackedString::make_unknown(origin);
    }
    if (has_single_argument || name.str() == "LINK_ONLY") {
      return name.str() == "0" || name.starts_with("INSTALL") ? TrackedString()
                                                              : arguments[0].make_conditional(name.has_unknown());
    }
    if (name.str() == "IF" && arguments.size() == 3) {
      if (arguments[0].has_unknown()) {
        return (arguments[1] + ";" + arguments[2]).make_conditional();
      }
      return arguments[0].str() == "1" ? arguments[1] : arguments[2];
    }
    const Tristate result = evaluate_predicate(name.str(), arguments);
    if (result == Tristate::unknown) {
      return TrackedString::make_unknown(origin);
    }
    return result == Tristate::yes ? "1" : "0";
  }

  Tristate evaluate_predicate(const std::string& name, const TrackedStrings& arguments) const {
    const auto has_argument = [&](std::string_view value) {
      return std::ranges::any_of(
          arguments, [&](const TrackedString& text) { return to_lowercase(text.str()) == to_lowercase(value); });
    };
    if (name == "AND" || name == "OR") {
      const bool is_decided = has_argument(name == "AND" ? "0" : "1");
      return make_tristate(is_decided == (name == "OR"), is_decided || !join_tracked(arguments, "").has_unknown());
    }
    if (!join_tracked(arguments, "").is_certain() && !name.starts_with("COMPILE_LANG")) {
      return Tristate::unknown;
    }
    if (name == "NOT" || name == "BOOL") {
      return make_tristate(is_false_constant(arguments[0].str()) == (name == "NOT"));
    }
    if (name == "STREQUAL" || name == "EQUAL") {
      return make_tristate(arguments[0].str() == arguments.back().str());
    }
    if (name == "COMPILE_LANG_AND_ID" && has_argument(m_generator_context.language)) {
      return make_tristate(has_argument("NVIDIA"), m_generator_context.language == "CUDA");
    }
    return make_tristate(
        has_argument(name == "CONFIG" ? m_generator_context.configuration : m_generator_context.language),
        name == "CONFIG" || name.starts_with("COMPILE_LANG"));
  }

  ReaderContext& m_context;
  const TrackedString& m_text;
  GeneratorContext m_generator_context;
  size_t m_offset = 0;
};

} // namespace

TrackedString expand_generator_expressions(ReaderContext& context, const TrackedString& text,
                                           GeneratorContext generator_context) {
  return contains(text.str(), "$<") ? GeneratorExpressionEvaluator(context, text, generator_context).expand_until("")
                                    : text;
}

} // namespace cuvet::project
