#include "analysis/check/suppression.hpp"

#include "util/algorithms.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// Matches whole words, so that "T4" does not match "T400".
bool matches_target_name(std::string_view pattern, std::string_view target) {
  const std::string lowercase_pattern = to_lowercase(pattern);
  const std::string lowercase_target = to_lowercase(target);
  return std::ranges::all_of(split_nonempty(lowercase_pattern, " ,-"), [&](std::string_view word) {
    return contains_value(split_nonempty(lowercase_target, " ,-[]"), word);
  });
}

bool matches_suppression(const Acceptance& suppression, const Finding& finding) {
  return suppression.rule == finding.rule && matches_target_name(suppression.target, finding.target) &&
         (suppression.path.empty() || matches_glob(suppression.path, finding.path) ||
          matches_glob("*/" + suppression.path, finding.path));
}

} // namespace

void apply_suppressions(std::vector<Finding>& findings, const std::vector<Acceptance>& suppressions) {
  for (Finding& finding : findings) {
    if (const Acceptance* match =
            find_first(suppressions, [&](const Acceptance& other) { return matches_suppression(other, finding); })) {
      finding.severity = Severity::note;
      finding.accepted = match->reason;
    }
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
}

} // namespace cuvet
