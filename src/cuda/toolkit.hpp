#pragma once

#include "cuda/arch.hpp"
#include "util/version.hpp"

#include <optional>
#include <string_view>
#include <vector>

namespace cuvet {

/// A row of data/toolkits.csv.
struct ToolkitInfo {
  Version cuda;
  std::optional<Version> driver_branch;
  /// Set from 11.0 on, where a program also runs on an older driver of the same major.
  std::optional<Version> min_compatible_driver;
  Version ptx_version;
  Arch min_arch;
  Arch default_arch;
  std::optional<Version> max_gcc;
  std::optional<Version> max_clang;
  /// As _MSC_VER.
  std::optional<Version> min_msvc;
  std::optional<Version> max_msvc;
  /// "yes", "cross-compile-only", "unsupported-warns" or "no".
  std::string_view host_32bit_support;
};

/// A row of data/faulty_pairs.csv.
struct DriverToolkitBug {
  Version first_affected_driver;
  Version first_fixed_driver;
  Version toolkit;
  std::string_view description;
  std::string_view fix;
  std::string_view source;
};

/// A row of data/nvcc_features.csv.
struct NvccFeature {
  /// "option", "host option", "standard", "library" or "behaviour".
  std::string_view kind;
  std::string_view name;
  std::optional<Version> first_toolkit;
  std::optional<Version> removed_in;
  /// Set only for a C++ standard.
  std::optional<Version> min_gcc;
  std::string_view advice;

  bool is_available_in(Version cuda) const { return cuda >= first_toolkit && (!removed_in || cuda < removed_in); }
};

const std::vector<DriverToolkitBug>& get_driver_toolkit_bugs();
const std::vector<ToolkitInfo>& get_known_toolkits();
/// The newest row that is not newer than `cuda`.
const ToolkitInfo& get_nearest_toolkit(Version cuda);
/// 12.4 for 12.4.131.
inline Version to_major_minor(Version cuda) { return {cuda.get_major(), cuda.get_minor()}; }
/// If true, the toolkit may have features that the tables do not list.
bool is_cuda_newer_than_tables(Version cuda);
/// Whether toolkit `cuda` has a `feature` of data/nvcc_features.csv.
bool has_nvcc_feature(std::string_view feature, Version cuda);
const std::vector<NvccFeature>& get_nvcc_features();
/// The first toolkit that generates PTX ISA version `ptx`.
std::optional<Version> find_toolkit_for_ptx(Version ptx);
/// The newest toolkit, up to `max_cuda`, that compiles for `arch`.
std::optional<Version> find_newest_toolkit_for_arch(Arch arch, Version max_cuda);

} // namespace cuvet
