#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

constexpr std::string_view k_libcuda_soname = "libcuda.so.1";
constexpr std::string_view k_libcuda_linker_name = "libcuda.so";
constexpr std::string_view k_nvml_soname = "libnvidia-ml.so.1";
constexpr std::string_view k_ptx_compiler_soname = "libnvidia-ptxjitcompiler.so.1";

enum class LibraryRole : uint8_t {
  driver,
  driver_component,
  runtime,
  /// Contains code for many GPUs, deliberately not for all in each module, and selects kernels at run time.
  kernel_dispatcher,
  driver_client,
  /// Works without a GPU.
  host_only,
};

/// A row of data/libraries.csv.
struct LibraryInfo {
  std::string_view name_pattern;
  std::string_view display_name;
  LibraryRole role = LibraryRole::host_only;
  std::string_view cuda_by_soname;
  /// The name prefix of the required libraries that it loads with dlopen.
  std::string_view dlopen_prefix;
  /// An exported variable that holds its version.
  std::string_view version_symbol;
  std::string_view min_cc_by_version;
  /// A string that identifies the library when it is linked statically.
  std::string_view static_link_marker;
  /// A plug-in for hardware or software that most machines lack.
  bool is_optional = false;
  /// Its kernels may be stored outside any fatbin that cuvet can read.
  bool has_opaque_kernels = false;
  /// It appends its own version to the names that it passes to dlopen.
  bool appends_dlopen_version = false;

  bool needs_driver() const { return role != LibraryRole::host_only && role != LibraryRole::driver_component; }
  /// The oldest CUDA version that ships a library named `name`.
  std::optional<Version> find_min_cuda(std::string_view name) const;
  std::optional<Arch> find_min_arch(Version library_version) const;
  std::optional<Version> find_first_release_dropping(Arch gpu) const;
};

/// "libcublas.so.11" for "cublas64_11.dll", and "libcudart.so.10.1" for "libcudart.10.1.dylib". Other file names are
/// returned unchanged.
std::string to_unix_library_name(std::string_view path);
/// "libcublas" for "/lib/libcublas.so.12", and for the "libcublas-1a2b3c4d.so.12" in a repaired wheel.
std::string_view get_library_stem(std::string_view path);
/// 12.1.3 for "libcublas.so.12.1.3".
std::optional<Version> parse_library_version(std::string_view path);
const std::vector<LibraryInfo>& get_known_libraries();
/// Null for a library that is not in the table.
const LibraryInfo* find_library(std::string_view path);
bool is_libcuda(std::string_view path);

} // namespace cuvet
