#pragma once

#include "cuda/driver.hpp"
#include "facts/toolkit/installation.hpp"

#include <span>

namespace cuvet {

enum class CompilerKind : uint8_t { gcc, clang, msvc };

/// "gcc", "clang" or "MSVC".
std::string_view to_string(CompilerKind kind);

struct HostCompiler {
  CompilerKind kind = CompilerKind::gcc;
  std::string path;
  /// An MSVC toolset spans the _MSC_VER values from `version` to `max_version`. For other compilers they are equal.
  Version version;
  Version max_version;
  /// The version of the glibc headers that it compiles against.
  std::optional<Version> glibc_version;

  std::string format_name() const;
};

enum class HostComponent : uint8_t { glibc, gcc };

/// A row of data/host_clashes.csv: a gcc or glibc that passes nvcc's version check, but fails to compile.
struct HostIncompatibility {
  HostComponent component = HostComponent::glibc;
  Version min_version;
  std::optional<Version> max_version_exclusive;
  std::optional<Version> first_affected_toolkit;
  Version first_fixed_toolkit;
  std::string_view function_name;

  bool applies_to(const HostCompiler& compiler, Version cuda) const;
};

const std::vector<HostIncompatibility>& get_host_incompatibilities();

/// The version of a gcc or clang, from its file name or its installation directory.
std::optional<Version> detect_compiler_version(const FileSystem& files, const std::string& path);
/// Returns nullopt if the kind or the version of the compiler at `path` is unknown.
std::optional<HostCompiler> detect_host_compiler(const FileSystem& files, const std::string& path);
/// `name` is a toolset such as "v143", or a path that contains "MSVC/14.40.33807".
std::optional<HostCompiler> detect_msvc_compiler(std::string_view name);
/// The path of the compiler that nvcc uses without -ccbin, or empty. `toolkit` may be null.
std::string find_default_host_compiler(const FileSystem& files, const ToolkitInstallation* toolkit,
                                       const std::string& search_path);
/// The C++ compilers on `search_path` and in the standard directories: gcc before clang, and newest first.
std::vector<HostCompiler> find_host_compilers(const FileSystem& files, const std::string& search_path);

/// Tristate::unknown for an MSVC toolset of which only some releases are within `limits`.
Tristate evaluate_compiler_support(const HostCompiler& compiler, const CompilerLimits& limits);
/// Whether `compiler` is within `limits`, and is not a gcc that is incompatible with `cuda`.
bool is_compiler_compatible(const HostCompiler& compiler, const CompilerLimits& limits, Version cuda);
/// The first of `compilers` that is compatible, or null.
const HostCompiler* find_compatible_compiler(std::span<const HostCompiler> compilers, const CompilerLimits& limits,
                                             Version cuda);
/// Whether `incompatibility` applies, and the headers of `toolkit`, which may be null, are not patched for it.
bool has_unpatched_incompatibility(const FileSystem& files, const HostIncompatibility& incompatibility,
                                   const HostCompiler& compiler, Version cuda, const ToolkitInstallation* toolkit);

} // namespace cuvet
