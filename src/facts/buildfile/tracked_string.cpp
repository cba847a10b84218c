#include "facts/buildfile/tracked_string.hpp"

#include "util/error.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <cctype>

namespace cuvet::project {

TrackedString::TrackedString(std::string_view characters, SourceOffset cause)
    : m_characters(characters), m_origins(characters.size(), {cause.position, cause.is_conditional, 1}) {}

TrackedString TrackedString::make_from_source(std::string_view characters, uint32_t position) {

  TrackedString text(characters);
  for (SourceOffset& origin : text.m_origins) {
    origin = {position++ & k_max_source_position};
  }
  return text;
}

bool TrackedString::is_conditional() const {
  return std::ranges::any_of(m_origins, [](SourceOffset origin) { return origin.is_conditional != 0; });
}

TrackedString& TrackedString::append(const TrackedString& from, size_t begin, size_t count) {
  constexpr size_t k_max_length = size_t{1} << 24;
  begin = std::min(begin, from.size());
  count = std::min(count, from.size() - begin);
  if (size() + count > k_max_length) {
    throw Error("a value is longer than the limit of 16 million characters");
  }
  m_characters.append(from.m_characters, begin, count);
  m_origins.insert(m_origins.end(), from.m_origins.data() + begin, from.m_origins.data() + begin + count);
  return *this;
}

TrackedString TrackedString::slice(size_t begin, size_t count) const {
  return std::move(TrackedString().append(*this, begin, count));
}

TrackedString TrackedString::strip_whitespace() const {
  const std::string_view trimmed = trim_whitespace(m_characters);
  return slice(static_cast<size_t>(trimmed.data() - m_characters.data()), trimmed.size());
}

TrackedString TrackedString::make_conditional(bool should_mark) const {
  TrackedString text = *this;
  if (should_mark) {
    for (SourceOffset& origin : text.m_origins) {
      origin.is_conditional = 1;
    }
  }
  return text;
}

TrackedString TrackedString::make_unconditional() const {
  TrackedString text = *this;
  for (SourceOffset& origin : text.m_origins) {
    origin.is_conditional = 0;
  }
  return text;
}

TrackedStrings TrackedString::split_fields(std::string_view separators) const {
  TrackedStrings fields;
  for (const std::string_view field : split_nonempty(m_characters, separators)) {
    fields.push_back(slice(static_cast<size_t>(field.data() - m_characters.data()), field.size()));
  }
  return fields;
}

TrackedString TrackedString::replace_all(std::string_view from, const TrackedString& to) const {
  TrackedString result;
  size_t consumed = 0;
  for (size_t offset = from.empty() ? k_npos : m_characters.find(from); offset != k_npos;
       offset = m_characters.find(from, consumed)) {
    result.append(*this, consumed, offset - consumed) += to.make_conditional(get_origin(offset).is_conditional != 0);
    consumed = offset + from.size();
  }
  return std::move(result.append(*this, consumed));
}

TrackedString TrackedString::convert_case(bool to_upper) const {
  TrackedString text = *this;
  for (char& c : text.m_characters) {
    if (is_letter(c)) {
      c = static_cast<char>(to_upper ? std::toupper(c) : std::tolower(c));
    }
  }
  return text;
}

TrackedString join_tracked(const TrackedStrings& items, std::string_view separator) {
  const TrackedString tracked_separator(separator);
  TrackedString result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) {
      result += tracked_separator;
    }
    result += items[i];
  }
  return result;
}

TrackedString merge_conditional_assignment(const TrackedString& before, const TrackedString& assigned,
                                           std::string_view separator) {
  constexpr size_t k_max_length = 16384;
  if (before.size() + assigned.size() > k_max_length) {
    return TrackedString::make_unknown(assigned.get_origin());
  }
  if (before.str() == assigned.str()) {
    return before;
  }
  const size_t offset = assigned.str().find(before.str());
  const size_t end = offset + before.size();
  if (!before.empty() && offset != k_npos &&
      (end == assigned.size() || contains("; ", assigned.str().substr(end, 1)))) {
    return assigned.slice(0, offset).make_conditional() + before + assigned.slice(end).make_conditional();
  }
  return (before + (before.empty() || assigned.empty() ? "" : separator) + assigned).make_conditional();
}

bool matches_relation(std::strong_ordering order, std::string_view relation) {
  if (relation == "!=") {
    return std::is_neq(order);
  }
  if (std::is_eq(order)) {
    return contains(relation, "=");
  }
  return contains(relation, std::is_lt(order) ? "<" : ">");
}

} // namespace cuvet::project
