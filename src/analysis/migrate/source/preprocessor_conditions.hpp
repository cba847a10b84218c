#pragma once

#include "analysis/migrate/source/tokenized_source.hpp"

#include <optional>
#include <span>

namespace cuvet::migration {

/// The passes in which a condition may be true, and those in which it must be true.
struct ConditionPasses {
  PassMask possibly_true = 0;
  PassMask definitely_true = 0;
};

/// `tokens` follow the "#" of an #if, #ifdef, #ifndef, #elif or #else. Only macros whose value follows from the
/// `toolkit` version are known.
ConditionPasses evaluate_directive_condition(std::span<const std::string_view> tokens, Version toolkit);

/// Nothing if `literal` is not an integer literal or exceeds 32 bits.
std::optional<int64_t> parse_integer_literal(std::string_view literal);
/// A higher value binds more tightly. 0 if `spelling` is not a binary operator.
int get_operator_precedence(std::string_view spelling);
/// Nothing for an unsupported operator, or if the operation could overflow.
std::optional<int64_t> evaluate_binary_operator(int64_t left, std::string_view spelling, int64_t right);

} // namespace cuvet::migration
