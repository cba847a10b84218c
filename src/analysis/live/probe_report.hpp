#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/live/probe_log.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct RuntimeProbeLog {
  std::string path;
  ProbeLog log;
};

/// The output of all probe processes.
struct ProbeLogSet {
  /// The first entry also describes the driver, so it exists even if there is no GPU.
  std::vector<ProbeLog> gpus;
  std::optional<ProbeLog> peers;
  std::vector<RuntimeProbeLog> runtimes;
  /// If false, the runtimes were discovered and may be unused, so their failures are only warnings.
  bool has_explicit_runtimes = false;
};

ProbeReport build_probe_report(AnalysisContext& context, const Environment& environment, const ProbeLogSet& logs);

} // namespace cuvet
