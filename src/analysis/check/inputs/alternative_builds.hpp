#pragma once

#include "analysis/check/inputs/dependency_summary.hpp"

namespace cuvet {

/// Of the files of `distribution`, gives one CheckUnit::alternative_group to those that are builds of the same code,
/// and skips the builds that are named for another release of `torch` or its CUDA. `torch` may be null.
void mark_alternative_builds(BinaryCache& binary_cache, const Distribution* distribution, const Distribution* torch,
                             std::vector<DependencySummary>& summaries, InputLedger& ledger);
/// addon_torch28.so beside addon_torch29.so: only the one that is named for the installed `torch` is loaded.
void skip_other_torch_builds(const Distribution& distribution, const Distribution& torch,
                             std::vector<DependencySummary>& summaries, InputLedger& ledger);

} // namespace cuvet
