#pragma once

// The parts that the JSON reports of all commands share. docs/output.md describes the schema.

#include "cuvet/report.hpp"

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

using Json = nlohmann::ordered_json;

inline Json to_json_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename T>
Json to_json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T>
Json to_json_array(const std::vector<T>& items, Json (*serialize)(const T&)) {
  Json array = Json::array();
  for (const T& item : items) {
    array.push_back(serialize(item));
  }
  return array;
}

/// Indented ASCII, with a final newline.
std::string dump_json(const Json& value);
/// `extra_members` holds the top-level members that only one command has.
std::string render_json_report(Json results, const std::vector<Finding>& findings,
                               const Json& extra_members = Json::object());

/// The top-level member `skipped`.
Json serialize_skipped_inputs(const std::vector<SkippedInput>& skipped);

} // namespace cuvet
