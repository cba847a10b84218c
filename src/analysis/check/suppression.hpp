#pragma once

#include "cuvet/check.hpp"

namespace cuvet {

/// Demotes the matching findings to notes, and sorts by severity again.
void apply_suppressions(std::vector<Finding>& findings, const std::vector<Acceptance>& suppressions);

} // namespace cuvet
