#include "util/json.hpp"

#include <nlohmann/json.hpp>

namespace cuvet {

std::map<std::string, std::vector<std::string>> parse_flat_json(std::string_view text) {
  const auto object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    return {};
  }
  std::map<std::string, std::vector<std::string>> members;
  for (auto member = object.begin(); member != object.end(); ++member) {
    for (const auto& value : *member) {
      if (value.is_primitive()) {
        members[member.key()].push_back(value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
  }
  return members;
}

} // namespace cuvet
