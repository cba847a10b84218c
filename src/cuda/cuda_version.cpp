#include "cuda/cuda_version.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {

std::optional<Version> try_parse_cuda_version(std::string_view text) {
  constexpr auto k_prefixes = std::to_array<std::string_view>({"", "v", "cuda", "cuda-", "cuda/"});
  // A larger number is a driver version or an architecture.
  constexpr uint16_t k_max_major = 99;

  const std::string name = to_lowercase(trim_whitespace(text));
  const size_t digit_offset = std::min(name.size(), name.find_first_of("0123456789"));
  const std::string_view prefix = trim_whitespace(std::string_view(name).substr(0, digit_offset));
  const auto version = Version::parse(std::string_view(name).substr(digit_offset));
  if (!version || !contains_value(k_prefixes, prefix) || version->get_major() == 0 ||
      version->get_major() > k_max_major) {
    return std::nullopt;
  }
  return version;
}

Version parse_cuda_version(std::string_view text) {
  const auto version = try_parse_cuda_version(text);
  if (!version) {
    throw Error("'{}' is not a CUDA version; write it as 12.4", text);
  }
  return *version;
}

bool matches_version_prefix(Version version, Version prefix) {
  return (version.str() + ".").starts_with(prefix.str() + ".");
}

} // namespace cuvet
