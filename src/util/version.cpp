#include "util/version.hpp"

#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {

std::optional<Version> Version::parse(std::string_view text) {
  Version version;
  for (size_t i = 0; i < version.m_components.size(); ++i) {
    const std::string_view digits = text.substr(0, text.find('.'));
    const auto number = parse_number(digits);
    if (!number || *number > UINT16_MAX || digits.size() > 5) {
      break;
    }
    version.m_components[i] = static_cast<uint16_t>(*number);
    version.m_digit_counts[i] = static_cast<uint8_t>(digits.size());
    if (digits.size() == text.size()) {
      return version;
    }
    text.remove_prefix(digits.size() + 1);
  }
  return std::nullopt;
}

std::optional<Version> Version::parse_prefix(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789."));
  return parse(text.substr(0, text.find_last_not_of('.') + 1));
}

std::string Version::str() const {
  std::string text;
  for (size_t i = 0; i < m_components.size() && m_digit_counts[i] != 0; ++i) {
    text += format("{}{:0{}}", i == 0 ? "" : ".", m_components[i], m_digit_counts[i]);
  }
  return text;
}

} // namespace cuvet
