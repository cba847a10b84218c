#include "cuda/driver.hpp"

#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"

#include <algorithm>

namespace cuvet {
namespace {

const std::vector<Driver>& get_driver_branches() {
  static const auto k_branches = read_csv_table("drivers", [](const CsvReader& row) {
    return Driver{.version = row.get_version("branch"),
                  .branch = row.get_version("branch"),
                  .cuda_version = row.get_version("cuda_max"),
                  .max_ptx_version = row.get_version("ptx_isa_max"),
                  .supports_zstd = row.get_bool("reads_zstd")};
  });
  return k_branches;
}

template <typename Predicate>
Driver find_newest_driver(Predicate predicate) {
  const Driver* driver = find_last(get_driver_branches(), predicate);
  return driver != nullptr ? *driver : get_driver_branches().front();
}

// Some branches appear only in the PTX manual and were never released, so return at least the toolkit's own branch.
template <typename Predicate>
std::optional<Version> find_oldest_driver_branch(Predicate predicate) {
  const Driver* driver = find_first(get_driver_branches(), predicate);
  if (driver == nullptr) {
    return std::nullopt;
  }
  const auto* paired_toolkit =
      find_first(get_known_toolkits(), [&](const ToolkitInfo& row) { return row.cuda == driver->cuda_version; });
  return std::max(driver->branch,
                  paired_toolkit != nullptr ? paired_toolkit->driver_branch.value_or(Version()) : Version());
}

} // namespace

Driver Driver::make_for_version(Version version, std::optional<Version> reported_cuda) {
  // Windows release numbers exceed the branch number: 576.02 belongs to branch 575.
  constexpr int k_branch_width = 5;
  Driver driver = find_newest_driver([&](const Driver& row) { return row.branch <= version; });
  driver.version = version;
  driver.is_newer_than_tables = version.get_major() >= get_newest_known_driver().get_major() + k_branch_width;
  driver.is_cuda_version_exact = reported_cuda || !driver.is_newer_than_tables;
  driver.cuda_version = reported_cuda.value_or(driver.cuda_version);
  return driver;
}

Driver Driver::make_for_cuda(Version cuda) {
  Driver driver = find_newest_driver([&](const Driver& row) { return row.cuda_version <= cuda; });
  driver.version.reset();
  driver.is_newer_than_tables = cuda > get_driver_branches().back().cuda_version;
  driver.cuda_version = cuda;
  return driver;
}

Driver Driver::make_newest_for_gpu(Arch gpu) {
  const ArchInfo* info = find_arch(gpu);
  Driver driver = make_for_version(info != nullptr ? info->last_driver.value_or(get_newest_known_driver())
                                                   : get_newest_known_driver());
  driver.is_newer_than_tables = info == nullptr;
  driver.is_cuda_version_exact = info != nullptr;
  if (info == nullptr || info->is_tegra) {
    driver.version.reset(); // Jetson releases have no desktop driver version.
  }
  return driver;
}

std::string Driver::get_display_name() const {
  return version ? "driver " + version->str()
                 : format("a CUDA {}{} driver", cuda_version.str(), is_cuda_version_exact ? "" : " or newer");
}

Tristate Driver::supports_ptx(Version ptx_version) const {
  if (ptx_version <= max_ptx_version) {
    return Tristate::yes;
  }
  return is_newer_than_tables ? Tristate::unknown : Tristate::no;
}

Tristate Driver::supports_runtime(Version runtime) const {
  if (runtime <= cuda_version) {
    return Tristate::yes;
  }
  const auto min_driver = get_nearest_toolkit(runtime).min_compatible_driver;
  if (min_driver && runtime.get_major() == cuda_version.get_major()) {
    const bool is_too_old = version && version->has_minor() && *version < *min_driver;
    return is_too_old ? Tristate::no : Tristate::yes;
  }
  return is_cuda_version_exact ? Tristate::no : Tristate::unknown;
}

std::optional<Version> find_min_driver_for_gpu(Arch gpu) {
  const ArchInfo* info = find_arch(gpu);
  return info != nullptr ? find_min_driver_for_cuda(info->first_toolkit) : std::nullopt;
}

std::optional<Version> find_min_driver_for_cuda(Version cuda) {
  return find_oldest_driver_branch([&](const Driver& row) { return row.cuda_version >= cuda; });
}

std::optional<Version> find_min_driver_for_ptx(Version ptx) {
  return find_oldest_driver_branch([&](const Driver& row) { return row.max_ptx_version >= ptx; });
}

std::optional<Version> find_min_driver_for_runtime(Version runtime) {
  return find_oldest_driver_branch([&](const Driver& row) { return row.supports_runtime(runtime) == Tristate::yes; });
}

Version get_min_driver_for_zstd() {
  return find_oldest_driver_branch([](const Driver& row) { return row.supports_zstd; }).value_or(Version());
}

Version get_newest_known_driver() { return get_driver_branches().back().branch; }

} // namespace cuvet
