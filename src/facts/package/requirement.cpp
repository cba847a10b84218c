#include "facts/package/requirement.hpp"

#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// All clauses must hold, so the lowest upper bound applies.
void apply_upper_bound(Requirement& requirement, Version bound, bool is_inclusive) {
  if (!requirement.max_version || bound < *requirement.max_version) {
    requirement.max_version = bound;
    requirement.is_max_inclusive = is_inclusive;
  } else if (bound == *requirement.max_version && !is_inclusive) {
    requirement.is_max_inclusive = false;
  }
}

void apply_version_clause(Requirement& requirement, std::string_view clause) {
  const size_t version_index = std::min(clause.find_first_of("0123456789"), clause.size());
  const std::string_view comparison = trim_whitespace(clause.substr(0, version_index));
  const auto version = Version::parse_prefix(clause.substr(version_index));
  if (!version || comparison == "!=") {
    return;
  }
  if (!comparison.starts_with('<')) {
    requirement.min_version = std::max(requirement.min_version, *version);
  }
  if (comparison.starts_with('>')) {
    return;
  }
  Version upper_bound = *version;
  // "~=9.10.0", "==9.10.*" and conda's "=9.10" all match every version with the prefix 9.10.
  if (comparison == "~=" || comparison == "=" || contains(clause, "*")) {
    const std::string text = version->str();
    const std::string prefix = comparison == "~=" ? text.substr(0, text.rfind('.')) : text;
    upper_bound = Version::parse(prefix + ".9999").value_or(*version);
  }
  apply_upper_bound(requirement, upper_bound, /*is_inclusive=*/comparison != "<");
}

} // namespace

Requirement Requirement::parse(std::string_view line) {
  const std::string_view text = trim_whitespace(line.substr(0, line.find(';')));
  const size_t name_end = std::min(text.find_first_of(" \t[(<>=!~@"), text.size());
  Requirement requirement{.name = normalize_package_name(text.substr(0, name_end)),
                          .text = std::string(text),
                          .is_optional = contains(get_text_after(line, ";"), "extra")};
  requirement.provider = find_provider(requirement.name);
  const std::string_view range = contains(text, "]") ? get_text_after(text, "]") : text.substr(name_end);
  // A URL ("@") or conda alternatives ("|") do not define a single range.
  if (!contains(range, "@") && !contains(range, "|")) {
    for (const std::string_view clause : split_nonempty(range, ",()")) {
      apply_version_clause(requirement, clause);
    }
  }
  return requirement;
}

std::optional<Version> Requirement::infer_cuda_major() const {
  const bool is_versioned_as_cuda =
      provider != nullptr && provider->has_cuda_major_version && min_version.get_major() != 0;
  return is_versioned_as_cuda ? Version(min_version.get_major()) : parse_cuda_major_from_name(name);
}

std::string normalize_package_name(std::string_view name) {
  const auto parts = split_nonempty(name, "-_. \t");
  return to_lowercase(join_strings({parts.begin(), parts.end()}, "-"));
}

std::optional<Version> parse_cuda_major_from_name(std::string_view name) {
  for (const std::string_view part : split_nonempty(name, "-+")) {
    if (!part.starts_with("cu")) {
      continue;
    }
    const std::string_view number = part.substr(part.starts_with("cuda") ? 4 : 2);
    if (number.size() >= 2 && is_digit(number[0]) && is_digit(number[1])) {
      return Version::parse(number.substr(0, 2));
    }
  }
  return std::nullopt;
}

} // namespace cuvet
