#include "analysis/migrate/source/preprocessor_conditions.hpp"

#include "analysis/migrate/removals.hpp"
#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::migration {
namespace {

using OptionalInteger = std::optional<int64_t>;

class ConditionEvaluator {
public:
  ConditionEvaluator(std::span<const std::string_view> tokens, Version toolkit, int arch)
      : m_tokens(tokens), m_toolkit(toolkit), m_arch(arch) {}

  OptionalInteger evaluate() {
    constexpr size_t k_max_token_count = 500;
    const std::string_view directive = consume();
    if (directive == "else") {
      return 1;
    }
    if (m_tokens.size() > k_max_token_count) {
      return std::nullopt;
    }
    if (directive == "ifdef" || directive == "ifndef") {
      const OptionalInteger is_defined = evaluate_defined(consume());
      return directive == "ifdef" ? is_defined : negate(is_defined);
    }
    const OptionalInteger result = evaluate_expression(1);
    return m_tokens.empty() ? result : std::nullopt;
  }

private:
  static OptionalInteger negate(OptionalInteger number) {
    return number ? OptionalInteger(*number == 0) : std::nullopt;
  }

  std::string_view peek() const { return m_tokens.empty() ? "" : m_tokens.front(); }
  std::string_view consume() {
    const std::string_view token = peek();
    m_tokens = m_tokens.subspan(m_tokens.empty() ? 0 : 1);
    return token;
  }

  // 0 for a macro that is known to be undefined; nothing for an unknown macro.
  OptionalInteger evaluate_macro(std::string_view name) const {
    if (name == "CUDART_VERSION" || name == "CUDA_VERSION") {
      return m_toolkit.get_major() * 1000 + m_toolkit.get_minor() * 10;
    }
    if (name == "__CUDACC_VER_MAJOR__") {
      return m_toolkit.get_major();
    }
    if (name == "__CUDACC_VER_MINOR__") {
      return m_toolkit.get_minor();
    }
    if (name == "__CUDA_ARCH__") {
      return m_arch * 10;
    }
    if (name == "__DEVICE_EMULATION__") {
      return 0;
    }
    return find_library_macro_value(name, m_toolkit);
  }

  OptionalInteger evaluate_defined(std::string_view name) const {
    const OptionalInteger value = evaluate_macro(name);
    return value ? OptionalInteger(*value != 0) : std::nullopt;
  }

  OptionalInteger evaluate_operand() {
    const std::string_view token = consume();
    if (token == "!") {
      return negate(evaluate_operand());
    }
    if (token == "(") {
      const OptionalInteger inner = evaluate_expression(1);
      return consume() == ")" ? inner : std::nullopt;
    }
    if (peek() != "(") {
      if (token == "defined") {
        return evaluate_defined(consume());
      }
      return !token.empty() && is_digit(token[0]) ? parse_integer_literal(token) : evaluate_macro(token);
    }
    // `defined(NAME)`, or a call of a function-like macro, whose value is unknown.
    consume();
    const OptionalInteger result = token == "defined" ? evaluate_defined(peek()) : std::nullopt;
    for (int depth = 1; depth > 0 && !m_tokens.empty(); consume()) {
      if (peek() == "(") {
        ++depth;
      } else if (peek() == ")") {
        --depth;
      }
    }
    return result;
  }

  OptionalInteger evaluate_expression(int min_precedence) {
    OptionalInteger left = evaluate_operand();
    while (get_operator_precedence(peek()) >= min_precedence) {
      const std::string_view spelling = consume();
      const OptionalInteger right = evaluate_expression(get_operator_precedence(spelling) + 1);
      if (spelling == "&&" && (left == 0 || right == 0)) {
        left = 0;
      } else if (spelling == "||" && (left.value_or(0) != 0 || right.value_or(0) != 0)) {
        left = 1;
      } else {
        left = left && right ? evaluate_binary_operator(*left, spelling, *right) : std::nullopt;
      }
    }
    return left;
  }

  std::span<const std::string_view> m_tokens;
  Version m_toolkit;
  int m_arch;
};

} // namespace

ConditionPasses evaluate_directive_condition(std::span<const std::string_view> tokens, Version toolkit) {
  constexpr int k_volta_arch = 70;
  const int oldest_arch = get_nearest_toolkit(toolkit).min_arch.number;
  // The architecture of each pass, in the bit order of PassMask; 0 for the host.
  const std::array archs = {0, oldest_arch, std::max(oldest_arch, k_volta_arch), get_known_archs().back().arch.number};
  ConditionPasses passes;
  for (size_t pass = 0; pass < archs.size(); ++pass) {
    const OptionalInteger value = ConditionEvaluator(tokens, toolkit, archs.at(pass)).evaluate();
    const auto pass_bit = static_cast<PassMask>(1U << pass);
    if (!value || *value != 0) {
      passes.possibly_true |= pass_bit;
    }
    if (value && *value != 0) {
      passes.definitely_true |= pass_bit;
    }
  }
  return passes;
}

std::optional<int64_t> parse_integer_literal(std::string_view literal) {
  literal = literal.substr(0, literal.find_first_of("uUlL"));
  int base = 10;
  if (literal.starts_with("0x") || literal.starts_with("0X")) {
    base = 16;
    literal.remove_prefix(2);
  } else if (literal.starts_with('0')) {
    base = 8;
  }
  const auto number = parse_number(literal, base);
  return number && *number <= UINT32_MAX ? OptionalInteger(*number) : std::nullopt;
}

int get_operator_precedence(std::string_view spelling) {
  static const std::array<std::vector<std::string_view>, 10> k_levels = {{{"||"},
                                                                          {"&&"},
                                                                          {"|"},
                                                                          {"^"},
                                                                          {"&"},
                                                                          {"==", "!="},
                                                                          {"<", ">", "<=", ">="},
                                                                          {"<<", ">>"},
                                                                          {"+", "-"},
                                                                          {"*", "/", "%"}}};
  const auto* level = find_first(k_levels, [&](const auto& operators) { return contains_value(operators, spelling); });
  return level == nullptr ? 0 : static_cast<int>(level - k_levels.data()) + 1;
}

std::optional<int64_t> evaluate_binary_operator(int64_t left, std::string_view spelling, int64_t right) {
  if (std::abs(left) > INT32_MAX || std::abs(right) > INT32_MAX) {
    return std::nullopt;
  }
  const std::array<std::pair<std::string_view, OptionalInteger>, 13> results = {{
      {"||", left != 0 || right != 0},
      {"&&", left != 0 && right != 0},
      {"==", left == right},
      {"!=", left != right},
      {"<", left < right},
      {">", left > right},
      {"<=", left <= right},
      {">=", left >= right},
      {"+", left + right},
      {"-", left - right},
      {"*", left * right},
      {"/", right != 0 ? OptionalInteger(left / right) : std::nullopt},
      {"<<", right >= 0 && right < 32 ? OptionalInteger(left << right) : std::nullopt},
  }};
  const auto* match = find_first(results, [&](const auto& result) { return result.first == spelling; });
  return match != nullptr ? match->second : std::nullopt;
}

} // namespace cuvet::migration
