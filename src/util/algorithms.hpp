#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace cuvet {

template <typename Range, typename Value>
bool contains_value(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

/// The first element that satisfies `predicate`, or null.
template <typename Range, typename Predicate>
auto* find_first(Range& range, Predicate predicate) {
  const auto iterator = std::find_if(std::begin(range), std::end(range), predicate);
  return iterator == std::end(range) ? nullptr : &*iterator;
}

/// The last element that satisfies `predicate`, or null.
template <typename Range, typename Predicate>
auto* find_last(Range& range, Predicate predicate) {
  const auto iterator = std::find_if(std::rbegin(range), std::rend(range), predicate);
  return iterator == std::rend(range) ? nullptr : &*iterator;
}

/// Appends `value` unless `list` contains it. Takes linear time: for short lists whose order matters.
template <typename T>
void append_unique(std::vector<T>& list, std::type_identity_t<T> value) {
  if (!contains_value(list, value)) {
    list.push_back(std::move(value));
  }
}

template <typename T>
void append_all(std::vector<T>& list, std::vector<T> elements) {
  std::move(elements.begin(), elements.end(), std::back_inserter(list));
}

} // namespace cuvet
