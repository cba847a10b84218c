#include "cuda/toolkit.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"

namespace cuvet {

const std::vector<ToolkitInfo>& get_known_toolkits() {
  static const auto k_toolkits = read_csv_table("toolkits", [](const CsvReader& row) {
    return ToolkitInfo{.cuda = row.get_version("cuda"),
                       .driver_branch = row.get_optional_version("driver_branch"),
                       .min_compatible_driver = row.get_optional_version("minor_compat_linux"),
                       .ptx_version = row.get_version("ptx_isa"),
                       .min_arch = {row.get_number("sm_min")},
                       .default_arch = {row.get_number("sm_default")},
                       .max_gcc = row.get_optional_version("gcc_max"),
                       .max_clang = row.get_optional_version("clang_max"),
                       .min_msvc = row.get_optional_version("msc_ver_min"),
                       .max_msvc = row.get_optional_version("msc_ver_max"),
                       .host_32bit_support = row.get_text("host_32bit")};
  });
  return k_toolkits;
}

const std::vector<DriverToolkitBug>& get_driver_toolkit_bugs() {
  static const auto k_bugs = read_csv_table("faulty_pairs", [](const CsvReader& row) {
    return DriverToolkitBug{row.get_version("driver_from"), row.get_version("driver_before"),
                            row.get_version("toolkit"),     row.get_text("fault"),
                            row.get_text("cure"),           row.get_text("source")};
  });
  return k_bugs;
}

const ToolkitInfo& get_nearest_toolkit(Version cuda) {
  const auto* toolkit = find_last(get_known_toolkits(), [&](const ToolkitInfo& row) { return row.cuda <= cuda; });
  return toolkit != nullptr ? *toolkit : get_known_toolkits().front();
}

bool is_cuda_newer_than_tables(Version cuda) { return to_major_minor(cuda) > get_known_toolkits().back().cuda; }

const std::vector<NvccFeature>& get_nvcc_features() {
  static const auto k_features = read_csv_table("nvcc_features", [](const CsvReader& row) {
    return NvccFeature{row.get_text("kind"),
                       row.get_text("name"),
                       row.get_optional_version("first_toolkit"),
                       row.get_optional_version("gone_in"),
                       row.get_optional_version("oldest_gcc"),
                       row.get_text("advice")};
  });
  return k_features;
}

bool has_nvcc_feature(std::string_view feature, Version cuda) {
  return std::ranges::any_of(get_nvcc_features(),
                             [&](const NvccFeature& row) { return row.name == feature && row.is_available_in(cuda); });
}

std::optional<Version> find_toolkit_for_ptx(Version ptx) {
  const auto* toolkit =
      find_first(get_known_toolkits(), [&](const ToolkitInfo& row) { return row.ptx_version == ptx; });
  return toolkit != nullptr ? std::optional(toolkit->cuda) : std::nullopt;
}

std::optional<Version> find_newest_toolkit_for_arch(Arch arch, Version max_cuda) {
  const ArchInfo* info = find_arch(arch);
  const auto* toolkit = find_last(get_known_toolkits(), [&](const ToolkitInfo& row) {
    return info != nullptr && row.cuda <= max_cuda && info->is_supported_by(row.cuda);
  });
  return toolkit != nullptr ? std::optional(toolkit->cuda) : std::nullopt;
}

} // namespace cuvet
