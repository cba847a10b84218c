#pragma once

// Message text that several rules share.

#include "analysis/check/rules/rule.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {

/// Sets `violation.message` to "OUTCOME: CAUSE", and `violation.cause` to `cause`.
void set_failure_message(RuleViolation& violation, std::string_view outcome, std::string_view cause);
/// "./solver will fail on NVIDIA H200 with error 35 (cudaErrorInsufficientDriver): CAUSE".
RuleViolation make_failure_violation(const Scenario& scenario, std::optional<CudaStatus> status, std::string_view cause,
                                     Verdict verdict = Verdict::fails);
/// "cannot tell whether ./solver will run: MISSING_FACT".
RuleViolation make_inconclusive_violation(const Scenario& scenario, std::string_view missing_fact);

/// The path and version of the loaded libcuda, or only the driver version if the path is unknown.
std::string format_active_driver(const Scenario& scenario);
/// "./solver contains CUDA runtime 13.2", "libcublas.so.13 is from CUDA 13.0 or later".
std::string format_runtime_use(const RuntimeDependency& runtime);
/// The first runtime that `driver` does not support, or null.
const RuntimeDependency* find_incompatible_runtime(const Scenario& scenario, const std::optional<Driver>& driver);

/// Lists up to `max_count` missing symbol versions or, if there are none, missing symbols.
std::string format_unresolved_symbols(const UnresolvedSymbols& unresolved, size_t max_count = 4);
/// Evidence lines: the search path that resolved `lookup`, and the files that the result shadows.
std::vector<std::string> describe_search_result(const Scenario& scenario, const LibraryLookup& lookup);
/// Evidence lines: the search paths of a failed `lookup`, and the files that were skipped for their platform.
std::vector<std::string> describe_search_paths(const Scenario& scenario, const LibraryLookup& lookup);

} // namespace cuvet
