#pragma once

// A build setting passes through variables, loops and quoting before it reaches the compiler. So the readers work on
// strings that record the source position of each character.

#include "cuda/driver.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cuvet::project {

constexpr uint32_t k_max_source_position = (1U << 30) - 1;

struct SourceOffset {
  /// An offset in the concatenation of all sources of the SourceManager; 0 if not known.
  uint32_t position : 30 = 0;
  /// The character is present only under a condition that could not be evaluated.
  uint32_t is_conditional : 1 = 0;
  /// The text at `position` causes the character, but does not spell it.
  uint32_t is_implied : 1 = 0;
};

/// The placeholder for a value that could only be obtained by executing something.
constexpr char k_unknown_marker = '\x01';
constexpr size_t k_npos = std::string::npos;
constexpr std::string_view k_whitespace = " \t\r\n";

class TrackedString {
public:
  TrackedString() = default;
  /// Marks each character as implied by the text at `cause`.
  TrackedString(std::string_view characters, SourceOffset cause = {});
  TrackedString(const char* characters) : TrackedString(std::string_view(characters)) {}
  static TrackedString make_from_source(std::string_view characters, uint32_t position);
  static TrackedString make_unknown(SourceOffset cause) { return {{&k_unknown_marker, 1}, cause}; }

  const std::string& str() const { return m_characters; }
  /// For messages: shows each unknown part as "...".
  std::string to_display_string() const { return replace_all({&k_unknown_marker, 1}, "...").str(); }
  size_t size() const { return m_characters.size(); }
  bool empty() const { return m_characters.empty(); }
  /// Returns NUL if `index` is out of range.
  char operator[](size_t index) const { return index < size() ? m_characters[index] : '\0'; }
  SourceOffset get_origin(size_t index = 0) const { return index < size() ? m_origins[index] : SourceOffset(); }
  bool starts_with(std::string_view prefix, size_t offset = 0) const {
    return offset <= size() && std::string_view(m_characters).substr(offset).starts_with(prefix);
  }

  bool has_unknown() const { return m_characters.find(k_unknown_marker) != k_npos; }
  bool is_conditional() const;
  bool is_certain() const { return !has_unknown() && !is_conditional(); }

  /// Throws Error if the result exceeds 16 million characters.
  TrackedString& append(const TrackedString& from, size_t begin = 0, size_t count = k_npos);
  TrackedString& operator+=(const TrackedString& suffix) { return append(suffix); }
  TrackedString slice(size_t begin, size_t count = k_npos) const;
  TrackedString strip_whitespace() const;
  /// Returns a copy, in which each character is conditional if `should_mark` is true.
  TrackedString make_conditional(bool should_mark = true) const;
  TrackedString make_unconditional() const;
  /// Drops empty fields.
  std::vector<TrackedString> split_fields(std::string_view separators = k_whitespace) const;
  TrackedString replace_all(std::string_view from, const TrackedString& to) const;
  TrackedString convert_case(bool to_upper) const;

private:
  std::string m_characters;
  std::vector<SourceOffset> m_origins;
};

using TrackedStrings = std::vector<TrackedString>;

inline TrackedString operator+(TrackedString left, const TrackedString& right) { return std::move(left += right); }
TrackedString join_tracked(const TrackedStrings& items, std::string_view separator);
/// The value of a variable after a conditional assignment: the common part, with the rest marked conditional.
TrackedString merge_conditional_assignment(const TrackedString& before, const TrackedString& assigned,
                                           std::string_view separator);

inline Tristate make_tristate(bool value, bool is_certain = true) {
  if (!is_certain) {
    return Tristate::unknown;
  }
  return value ? Tristate::yes : Tristate::no;
}
inline Tristate negate_tristate(Tristate value) {
  return make_tristate(value == Tristate::no, value != Tristate::unknown);
}
inline Tristate combine_and(Tristate left, Tristate right) {
  return left == Tristate::no || right == Tristate::yes ? left : right;
}
inline Tristate combine_or(Tristate left, Tristate right) {
  return negate_tristate(combine_and(negate_tristate(left), negate_tristate(right)));
}
/// Whether `order` satisfies `relation`, which is one of == != < <= > >=.
bool matches_relation(std::strong_ordering order, std::string_view relation);

} // namespace cuvet::project
