#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <string_view>
#include <vector>

namespace cuvet {

/// A row of data/providers.csv: a package that others depend on for its libraries.
struct ProviderInfo {
  std::string_view name_patterns;
  /// Glob patterns for the lowercase stems of its libraries.
  std::string_view library_patterns;
  /// The prefixes of the symbols that those libraries export.
  std::string_view symbol_prefixes;
  bool is_nvidia = false;
  /// The package's major version equals the CUDA major version.
  bool has_cuda_major_version = false;
  /// The wheel name ends in "-cu13", although the toolkit's own wheels have no suffix from CUDA 13 on.
  bool has_cuda_suffix = false;

  bool provides(std::string_view library) const;
};

/// A row of data/distributions.csv: how a package loads its CUDA code. Lists are separated by spaces.
struct DistributionInfo {
  std::string_view name_patterns;
  /// Path suffix patterns of the files that the package requires.
  std::string_view required_file_patterns;
  /// A file that the package loads before all others.
  std::string_view first_loaded_path;
  /// The stems of the libraries that it then preloads from other packages by path; "*" for all dependencies of a file.
  std::string_view preloaded_stems;
  /// A string in the Python source of the releases that preload.
  std::string_view preload_marker;
  /// The stems of the libraries that it loads with dlopen, under names computed at run time.
  std::string_view dlopen_stems;
  /// The path suffix pattern of the library that calls dlopen, whose search path applies. Defaults to the evaluated
  /// file.
  std::string_view dlopen_caller_pattern;
  /// Path suffix patterns of the files that have kernels for only some GPUs, and select among them at run time.
  std::string_view kernel_dispatch_patterns;
  /// Releases without `preload_marker` cannot find the libraries of other packages.
  bool requires_preload_marker = false;
  /// Each file supports one feature or a subset of GPUs, and works without the others.
  bool has_only_optional_files = false;
  /// The package name for another CUDA major version, with "{}" in place of the number.
  std::string_view package_name_template;
};

/// A row of data/torch_builds.csv.
struct TorchBuildInfo {
  std::string_view index_name;
  Version cuda_version;
  Version first_torch_version;
  Version last_torch_version;
  Arch min_arch;
  Arch max_arch;

  bool supports_arch(Arch gpu) const { return gpu >= min_arch && gpu.get_major() <= max_arch.get_major(); }
};

// Package names must be normalized. These functions return null for a package or library that is not in the table.
const ProviderInfo* find_provider(std::string_view name);
const ProviderInfo* find_library_provider(std::string_view library);
const DistributionInfo* find_distribution_info(std::string_view name);

bool has_kernel_dispatch(std::string_view path);
/// Whether `name` is libtorch, libc10 or one of their components.
bool is_torch_library(std::string_view name);
/// The lowercase library stem, which is the same on every operating system.
std::string compute_library_key(std::string_view name);
const std::vector<TorchBuildInfo>& get_known_torch_builds();

} // namespace cuvet
