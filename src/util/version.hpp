#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cuvet {

/// Up to four dot-separated numbers. Missing components compare as zero; str() preserves leading zeros (580.65.06).
class Version {
public:
  Version() = default;
  explicit Version(uint16_t major) : m_components{major}, m_digit_counts{1} {}
  Version(uint16_t major, uint16_t minor) : m_components{major, minor}, m_digit_counts{1, 1} {}

  /// nullopt unless all of `text` is a version.
  static std::optional<Version> parse(std::string_view text);
  /// The version that `text` starts with.
  static std::optional<Version> parse_prefix(std::string_view text);
  /// Decodes the integer that CUDA's headers and APIs use: 12.4 for 12040.
  static Version decode_cuda_version(uint16_t number) {
    return {static_cast<uint16_t>(number / 1000), static_cast<uint16_t>(number % 1000 / 10)};
  }

  uint16_t get_major() const { return m_components[0]; }
  uint16_t get_minor() const { return m_components[1]; }
  bool has_minor() const { return m_digit_counts[1] != 0; }
  std::string str() const;

  bool operator==(const Version& other) const { return m_components == other.m_components; }
  std::strong_ordering operator<=>(const Version& other) const { return m_components <=> other.m_components; }

private:
  std::array<uint16_t, 4> m_components{};
  std::array<uint8_t, 4> m_digit_counts{};
};

} // namespace cuvet
