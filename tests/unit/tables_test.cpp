#include "cuda/driver.hpp"
#include "cuda/gpu.hpp"
#include "cuda/library.hpp"
#include "cuda/status.hpp"
#include "test_files.hpp"
#include "util/csv_table.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

Version parse_version_or_default(std::string_view text) { return Version::parse(text).value_or(Version()); }
Tristate check_runtime_support(std::string_view driver, std::string_view runtime) {
  return Driver::make_for_version(parse_version_or_default(driver)).supports_runtime(parse_version_or_default(runtime));
}

TEST(DataTables, EveryRowIsCompleteAndHasSource) {
  for (const DirectoryEntry& entry : make_real_file_system()->list(get_repository_path("data"))) {
    if (entry.name.ends_with(".csv")) {
      const std::string_view text = get_embedded_csv(entry.name.substr(0, entry.name.size() - 4));
      size_t row_count = 0;
      for (CsvReader row(text); row.read_next_row(); ++row_count) {
        EXPECT_NE(row.get_text("source"), "") << entry.name;
        EXPECT_TRUE(contains("measured documented recalled", row.get_text("checked"))) << entry.name;
      }
      EXPECT_EQ(row_count + 1, split_nonempty(text, "\n").size()) << entry.name;
    }
  }
}

TEST(DataTables, EveryGpuHasKnownArchAndDriver) {
  for (const GpuInfo& gpu : get_known_gpus()) {
    EXPECT_NE(find_arch(gpu.arch), nullptr) << gpu.name;
    EXPECT_LE(find_min_driver_for_gpu(gpu.arch), Driver::make_newest_for_gpu(gpu.arch).branch) << gpu.name;
  }
}

TEST(Driver, RuntimeOfSameMajorIsSupportedFromCuda11) {
  EXPECT_EQ(check_runtime_support("525.60.13", "12.9"), Tristate::yes);
  EXPECT_EQ(check_runtime_support("575.57.08", "13.0"), Tristate::no);
  EXPECT_EQ(check_runtime_support("450.80.02", "11.8"), Tristate::yes);
  EXPECT_EQ(check_runtime_support("450.51.06", "11.8"), Tristate::no);
  EXPECT_EQ(check_runtime_support("450.51.06", "11.0"), Tristate::yes);
  EXPECT_EQ(check_runtime_support("418.39", "10.2"), Tristate::no);
  EXPECT_EQ(check_runtime_support("580", "9.2"), Tristate::yes);
  EXPECT_EQ(check_runtime_support("580", "14.0"), Tristate::no);
  EXPECT_EQ(check_runtime_support("900", "14.0"), Tristate::unknown);
}

TEST(Driver, MinimumBranchIsReleasedBranch) {
  EXPECT_EQ(find_min_driver_for_runtime({11, 8}), Version(450));
  EXPECT_EQ(find_min_driver_for_runtime({10, 0}), Version(410));
  EXPECT_EQ(find_min_driver_for_ptx({9, 2}), Version(595));
  EXPECT_EQ(get_min_driver_for_zstd(), Version(550));
  EXPECT_EQ(Driver::make_for_version(parse_version_or_default("576.02")).cuda_version, Version(12, 9));
}

TEST(GpuModel, LookupUsesPciIdThenNameThenChipRange) {
  EXPECT_EQ(resolve_gpu_model(0x2335, "").name, "NVIDIA H200");
  EXPECT_EQ(resolve_gpu_model(std::nullopt, "NVIDIA GeForce GTX 1080").arch, Arch{61});
  EXPECT_EQ(resolve_gpu_model(0x2303, "").arch, Arch{90});
  EXPECT_EQ(resolve_gpu_model(0x7777, "NVIDIA X9000").arch, std::nullopt);
  EXPECT_EQ(resolve_gpu_model(std::nullopt, "GeForce GT 730").arch, std::nullopt);
}

TEST(LibraryLookup, HashedOrStaticNameFindsLibrary) {
  EXPECT_EQ(find_library("/x/libcublas-1a2b3c4d.so.12")->display_name, "cuBLAS");
  EXPECT_EQ(find_library("libcublas_static.a")->display_name, "cuBLAS");
  EXPECT_EQ(find_library("libcufft.so.12")->find_min_cuda("libcufft.so.12"), Version(13, 0));
  EXPECT_EQ(find_library("libcurl.so.4"), nullptr);
}

TEST(ReportedStatus, CodeDependsOnRuntimeVersion) {
  EXPECT_EQ(to_reported_status(CudaStatus::no_device, Version(9, 2)).code, 38);
  EXPECT_EQ(to_reported_status(CudaStatus::no_device, Version(10, 1)).code, 100);
  EXPECT_EQ(to_reported_status(CudaStatus::stub_library, Version(12, 1)).code, 35);
  EXPECT_EQ(to_reported_status(CudaStatus::stub_library, Version(12, 2)).code, 34);
  EXPECT_EQ(to_reported_status(CudaStatus::stub_library, std::nullopt).name, "CUDA_ERROR_STUB_LIBRARY");
}

} // namespace
} // namespace cuvet
