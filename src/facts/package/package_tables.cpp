#include "facts/package/package_tables.hpp"

#include "cuda/library.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

const std::vector<ProviderInfo>& get_known_providers() {
  static const auto k_providers = read_csv_table("providers", [](const CsvReader& row) {
    return ProviderInfo{.name_patterns = row.get_text("names"),
                        .library_patterns = row.get_text("libraries"),
                        .symbol_prefixes = row.get_text("symbols"),
                        .is_nvidia = contains(row.get_text("traits"), "nvidia"),
                        .has_cuda_major_version = contains(row.get_text("traits"), "cuda-numbered"),
                        .has_cuda_suffix = contains(row.get_text("traits"), "suffixed")};
  });
  return k_providers;
}

const std::vector<DistributionInfo>& get_known_distributions() {
  static const auto k_distributions = read_csv_table("distributions", [](const CsvReader& row) {
    return DistributionInfo{.name_patterns = row.get_text("names"),
                            .required_file_patterns = row.get_text("entries"),
                            .first_loaded_path = row.get_text("first"),
                            .preloaded_stems = row.get_text("preloads"),
                            .preload_marker = row.get_text("marker"),
                            .dlopen_stems = row.get_text("opens"),
                            .dlopen_caller_pattern = row.get_text("opener"),
                            .kernel_dispatch_patterns = row.get_text("chooses"),
                            .requires_preload_marker = contains(row.get_text("traits"), "only-by-marker"),
                            .has_only_optional_files = contains(row.get_text("traits"), "all-optional"),
                            .package_name_template = row.get_text("for_cuda")};
  });
  return k_distributions;
}

} // namespace

std::string compute_library_key(std::string_view name) {
  return to_lowercase(get_library_stem(to_unix_library_name(name)));
}

bool ProviderInfo::provides(std::string_view library) const {
  return matches_path_suffix(library_patterns, compute_library_key(library));
}

const ProviderInfo* find_provider(std::string_view name) {
  if (name.starts_with("nvidia-")) {
    name = get_text_after(name, "-");
  }
  if (matches_glob("*-cu[0-9][0-9]", name)) {
    name = name.substr(0, name.rfind('-'));
  }
  return find_first(get_known_providers(),
                    [&](const ProviderInfo& info) { return matches_path_suffix(info.name_patterns, name); });
}

const ProviderInfo* find_library_provider(std::string_view library) {
  return find_first(get_known_providers(), [&](const ProviderInfo& info) { return info.provides(library); });
}

const DistributionInfo* find_distribution_info(std::string_view name) {
  return find_first(get_known_distributions(),
                    [&](const DistributionInfo& info) { return matches_path_suffix(info.name_patterns, name); });
}

bool has_kernel_dispatch(std::string_view path) {
  return std::ranges::any_of(get_known_distributions(), [&](const DistributionInfo& info) {
    return matches_path_suffix(info.kernel_dispatch_patterns, path);
  });
}

bool is_torch_library(std::string_view name) {
  return matches_path_suffix("libtorch libtorch_cpu libtorch_cuda* libtorch_python libc10 libc10_cuda",
                             compute_library_key(name));
}

const std::vector<TorchBuildInfo>& get_known_torch_builds() {
  static const auto k_builds = read_csv_table("torch_builds", [](const CsvReader& row) {
    return TorchBuildInfo{.index_name = row.get_text("index"),
                          .cuda_version = row.get_version("cuda"),
                          .first_torch_version = row.get_version("first_torch"),
                          .last_torch_version = row.get_version("last_torch"),
                          .min_arch = Arch::convert_capability(row.get_version("oldest_cc")),
                          .max_arch = Arch::convert_capability(row.get_version("newest_cc"))};
  });
  return k_builds;
}

} // namespace cuvet
