#include "diagnostics/rule_id.hpp"

#include "util/strings.hpp"

#include <algorithm>
#include <array>

namespace cuvet {

namespace {

constexpr std::array k_enumerator_names = {
#define CUVET_RULE_ID(name) std::string_view(#name),
#include "diagnostics/rule_ids.inc"
#undef CUVET_RULE_ID
};

} // namespace

size_t get_rule_id_count() { return k_enumerator_names.size(); }

std::string to_string(RuleId id) { return replace_all(k_enumerator_names.at(static_cast<size_t>(id)), "_", "-"); }

std::optional<RuleId> parse_rule_id(std::string_view text) {
  const auto* match = std::ranges::find(k_enumerator_names, replace_all(text, "-", "_"));
  if (match == k_enumerator_names.end() || contains(text, "_")) {
    return std::nullopt;
  }
  return static_cast<RuleId>(match - k_enumerator_names.begin());
}

} // namespace cuvet
