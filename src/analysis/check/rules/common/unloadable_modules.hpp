#pragma once

#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"

#include <functional>

namespace cuvet {

/// The modules of one file that fail to load for the same reason.
struct UnloadableModuleGroup {
  const DeviceCodeCoverage& coverage;
  std::vector<const UnloadableModule*> modules;

  const LoadedObject& get_object() const { return *coverage.object; }
  const UnloadableModule& get_first_module() const { return *modules.front(); }
  /// The file's path, prefixed with "part of" if other kernels in the file can run.
  std::string describe_owner() const;
  /// "SASS (cubin) for sm_75 and sm_80, and PTX for compute_80".
  std::string describe_device_code() const;
  /// "./solver has SASS (cubin) for sm_75 only, so the driver must JIT-compile its PTX for sm_90".
  std::string describe_jit_reason(const Scenario& scenario) const;
  /// Lists the kernels of the first `max_module_count` modules by source file.
  std::vector<std::string> format_kernel_lines(size_t max_module_count) const;
};

std::vector<UnloadableModuleGroup>
collect_unloadable_modules_if(const Scenario& scenario,
                              const std::function<bool(const DeviceCodeCoverage&, const UnloadableModule&)>& predicate);
std::vector<UnloadableModuleGroup> collect_unloadable_modules(const Scenario& scenario, LoadError load_error);

/// The verdict is `fails` if no kernel of the process can run, else `partial`. Appends the kernel names to `evidence`.
RuleViolation make_module_load_failure(const Scenario& scenario, const UnloadableModuleGroup& group,
                                       std::vector<std::string> evidence, FixCandidates candidates);

} // namespace cuvet
