#pragma once

#include "analysis/check/scenario/coverage.hpp"
#include "analysis/check/scenario/gpu_selection.hpp"
#include "analysis/check/scenario/libcuda.hpp"
#include "analysis/check/scenario/process.hpp"
#include "analysis/check/scenario/scenario_override.hpp"
#include "cuvet/report.hpp"
#include "facts/package/container.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

/// A component of the process that was built with a CUDA runtime, and so requires a minimum driver version.
struct RuntimeDependency {
  /// The file's path, or the name of a library whose file is not available.
  std::string path;
  /// The nearest non-NVIDIA program or library that depends on it; empty if there is none.
  std::string dependent_path;
  std::optional<Version> version;
  /// `version` was inferred from a soname, so the actual minor version may be higher.
  bool is_lower_bound = false;
  const LibraryInfo* library = nullptr;
  /// Null if the library's file is not available.
  const Binary* binary = nullptr;
  /// Set if the library is known only from a package's declared requirements.
  const Requirement* declared_requirement = nullptr;

  bool has_unknown_version() const { return !version && binary != nullptr && binary->contains_runtime; }
};

/// The oldest architecture that this version of a kernel-dispatching library supports; nullopt for other libraries.
std::optional<Arch> find_min_supported_arch(const RuntimeDependency& runtime);

/// All the facts about one file on one GPU. Rules read nothing else.
struct Scenario {
  const Process& process;
  const Host& host;
  const Environment& environment;
  const GpuSelection& gpu_selection;
  /// Null on a machine with no GPU.
  const Gpu* gpu = nullptr;
  /// Set if the host's libraries come from a snapshot, as they always do when the host itself is evaluated.
  const RecordedSystem* recorded_system = nullptr;
  /// Null unless the input is a container image.
  const Container* container = nullptr;
  /// When a container image's metadata is evaluated, the result for the image's files.
  const Result* contents_result = nullptr;

  Libcuda libcuda;
  /// The driver that loads the device code, assuming that any libcuda problem is fixed. nullopt if unknown.
  std::optional<Driver> driver;
  JitSettings jit;
  std::vector<RuntimeDependency> runtimes;
  std::vector<DeviceCodeCoverage> coverages;
  std::optional<Version> min_driver;

  std::optional<Arch> get_arch() const { return gpu != nullptr ? gpu->model.arch : std::nullopt; }
  /// Rules about the whole host report only for the first GPU, to avoid duplicate findings.
  bool is_first_gpu() const { return gpu != nullptr && gpu == gpu_selection.gpus.data(); }
  const std::string& get_path() const { return process.get_path(); }
  /// The name used in messages.
  const std::string& get_display_name() const { return process.python ? process.python->display_name : get_path(); }
  /// The lookup of the PTX JIT compiler library, or null.
  const LibraryLookup* find_ptx_compiler_lookup() const;
};

/// A host and its environment variables, after any ScenarioOverride is applied.
struct TargetConfig {
  Host host;
  Environment environment;
  GpuSelection gpu_selection;
  /// Set if an override replaced `host.kernel_driver`: the previous driver version, or zero if there was none.
  std::optional<Version> replaced_driver;
  std::optional<RebuildOptions> rebuild;
  /// If set, system libraries are resolved from this snapshot instead of the file system.
  std::shared_ptr<const RecordedSystem> recorded_system;
  /// Set if the files belong to a container image that runs on `host`.
  const Container* container = nullptr;
  const Result* contents_result = nullptr;
  /// Include the stack status in results and the sizes in reports. This costs memory for a large fleet.
  bool include_details = false;

  static TargetConfig create(Host host, Environment environment,
                             std::shared_ptr<const RecordedSystem> recorded_system = nullptr,
                             const ScenarioOverride& scenario_override = {});
};

Scenario resolve_scenario(BinaryCache& binaries, const Process& process, const TargetConfig& target_config,
                          const Gpu* gpu);

} // namespace cuvet
