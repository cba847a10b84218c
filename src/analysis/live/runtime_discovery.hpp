#pragma once

#include "analysis/check/analysis_context.hpp"

#include <string>
#include <vector>

namespace cuvet {

/// The first loadable libcudart of each bitness. Searches LD_LIBRARY_PATH, the toolkit on PATH, ld.so.cache and then
/// the other toolkits.
std::vector<std::string> find_probeable_runtimes(AnalysisContext& context, const Environment& environment);

/// Why the runtime probe cannot load `path` on this machine. Empty if it can.
std::string find_runtime_probe_error(AnalysisContext& context, const std::string& path);

} // namespace cuvet
