#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/live/trace.hpp"

#include <string>
#include <vector>

namespace cuvet {

/// What is known about a process that ran on this machine.
struct ObservedProcess {
  /// These take precedence over the predicted result of the library search.
  std::vector<std::string> loaded_libraries;
  Environment environment;
  ObservedDriver driver;
};

/// This machine, as a target for the rules of `check`.
struct LiveTarget {
  TargetConfig config;
  /// Neither /proc and /sys nor the driver report a GPU, so `config` has a placeholder that lets the rules apply.
  bool has_placeholder_gpu = false;
};

/// If /proc and /sys list no GPU with the architecture of `process.driver.gpu`, substitutes a working one.
LiveTarget make_live_target(AnalysisContext& context, const ObservedProcess& process);

/// Makes `target_config` resolve CUDA libraries to `loaded_libraries`, since a program may dlopen one by its path.
TargetConfig apply_loaded_libraries(AnalysisContext& context, const CheckUnit& unit, TargetConfig target_config,
                                    const std::vector<std::string>& loaded_libraries);

} // namespace cuvet
