#pragma once

// The input of the build rules. It consists of values only, so a rule cannot read the file system.

#include "analysis/build/code_plan.hpp"
#include "cuda/image_selector.hpp"
#include "facts/buildfile/project.hpp"
#include "facts/toolkit/host_compiler.hpp"

#include <span>

namespace cuvet::project {

/// A GPU that the build's output must run on, with the driver that `check` would use for it.
struct TargetGpu {
  /// "NVIDIA H200, driver 580.178.04".
  std::string label;
  std::string name;
  std::vector<std::string> machine_names;
  /// Unset for a GPU that is newer than the tables.
  std::optional<Arch> arch;
  Driver driver;
  JitSettings jit;
};

/// The facts that all the commands of a build share.
struct MachineFacts {
  std::vector<TargetGpu> targets;
  bool has_local_gpu = false;
  /// The known architectures of the build machine's GPUs, which -arch=native selects.
  std::vector<Arch> local_archs;
  /// These two are for fixes only, and are empty until BuildMachine::load_installed_tools is called.
  std::span<const ToolkitInstallation> installed_toolkits;
  std::span<const HostCompiler> installed_compilers;
};

enum class ToolkitLookupError : uint8_t {
  none,
  /// The nvcc that the project specifies does not exist.
  named_nvcc_missing,
  /// The project specifies no nvcc, and there is none on PATH.
  nvcc_not_on_path,
  /// Visual Studio has no build customizations for the version that the project imports.
  import_missing,
  version_unknown,
};

enum class SelectionReason : uint8_t {
  none,
  on_path,
  default_directory,
  named_by_project,
  named_by_headers,
  requested
};

struct ToolkitSelection {
  /// Unset if it is unknown.
  std::optional<Version> version;
  /// Null if the toolkit is not installed, so that only the tables describe it.
  const ToolkitInstallation* installation = nullptr;
  /// For SelectionReason::requested: the toolkit that the project would select otherwise.
  const ToolkitInstallation* replaced_installation = nullptr;
  SelectionReason reason = SelectionReason::none;
  ToolkitLookupError lookup_error = ToolkitLookupError::none;
  /// For ToolkitLookupError::import_missing: the import, and the versions that Visual Studio has.
  const Flag* missing_import_flag = nullptr;
  std::vector<std::string> importable_versions;

  bool is_requested() const { return reason == SelectionReason::requested; }
  CompilerLimits get_compiler_limits() const;
  /// "CUDA 12.4".
  std::string format_name() const;
};

/// A header or library that a search finds outside the toolkit.
struct ShadowingFile {
  const Flag* flag = nullptr;
  std::string path;
  /// Unset if the file is only known to differ from the toolkit's.
  std::optional<Version> version;
  /// The toolkit's file comes later in the same search.
  bool shadows_toolkit_file = false;
  /// The directory is not accessible from this machine, so `version` comes from its name.
  bool is_inferred_from_path = false;
};

/// An RPATH entry that is a stubs directory.
struct StubRpath {
  const Flag* flag = nullptr;
  /// The directory has a libcuda.so.1, which is the name that ld.so searches for.
  bool is_loadable = false;
};

/// All the facts about one compiler command.
struct BuildScenario {
  const CompileCommand& command;
  const MachineFacts& machine;
  ToolkitSelection toolkit;
  CodePlan code_plan;
  std::optional<HostCompiler> compiler;
  /// Null if nvcc uses its default host compiler.
  const Flag* compiler_flag = nullptr;
  bool is_compiler_missing = false;
  /// Those for which the toolkit's headers are not patched.
  std::vector<const HostIncompatibility*> host_incompatibilities;
  /// Null unless the command compiles device code for a torch extension, and the active Python has torch.
  const TorchInstallation* torch = nullptr;
  std::vector<ShadowingFile> shadowing_headers;
  std::vector<ShadowingFile> shadowing_libraries;
  /// Libraries that are in none of the library directories.
  std::vector<const Flag*> unresolved_libraries;
  /// A libcuda.so that is an empty file.
  std::optional<ShadowingFile> empty_libcuda;
  std::vector<StubRpath> stub_rpaths;
  /// For each of `machine.targets`, whether any command of the project builds code that it can load.
  std::vector<bool> target_coverage;

  Version get_cuda_version() const { return *toolkit.version; }
};

} // namespace cuvet::project
