#pragma once

// Models how nvcc interprets architecture flags. tests/data/nvcc has the recorded results that this must match.

#include "cuda/module.hpp"
#include "facts/buildfile/project.hpp"

namespace cuvet::project {

enum class ArchErrorKind : uint8_t { dropped, too_new, malformed };

struct RejectedArch {
  const Flag* flag = nullptr;
  ArchErrorKind error_kind = ArchErrorKind::malformed;
  Arch arch;
  /// For ArchErrorKind::malformed.
  std::string reason;
};

struct CodePlan {
  /// The images in the output, except for rejected and conditional ones.
  Module module;
  std::vector<RejectedArch> rejected_archs;
  /// Includes those that the toolkit does not support.
  std::vector<Arch> requested_archs;
  /// The first effective architecture flag; null when the toolkit's default applies.
  const Flag* first_flag = nullptr;
  const Flag* native_flag = nullptr;
  /// False when a flag that could not be evaluated may add to the output.
  bool is_complete = true;
};

/// `local_archs` are the architectures that -arch=native selects.
CodePlan plan_code(const CompileCommand& command, Version cuda, const std::vector<Arch>& local_archs);

/// The virtual architecture (compute_NN) that the SASS for `arch` is compiled from.
Arch get_virtual_arch(Arch arch);
/// Whether the toolkit `cuda` supports `arch`, including its suffix.
bool can_toolkit_build(Version cuda, Arch arch);
/// The fewest architectures that the toolkit `cuda` supports and whose SASS runs on all of `gpu_archs`. If there is
/// none for a GPU, or `cuda` is unset, the GPU's own architecture is used.
std::vector<Arch> select_minimal_architectures(std::vector<Arch> gpu_archs, std::optional<Version> cuda);

enum class FlagSyntax : uint8_t { nvcc, cmake, torch, msbuild, clang };

std::string_view to_string(FlagSyntax syntax);
/// Throws Error.
FlagSyntax parse_flag_syntax(std::string_view name);
FlagSyntax get_flag_syntax(const CompileCommand& command);
/// Requests SASS for each of `archs`, and PTX for the last.
std::string format_architecture_flags(const std::vector<Arch>& archs, FlagSyntax syntax);

} // namespace cuvet::project
