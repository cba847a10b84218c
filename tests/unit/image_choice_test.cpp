// Image selections that no available GPU could confirm. They follow NVIDIA's documentation, cited in data/archs.csv.

#include "cuda/image_selector.hpp"
#include "util/csv_table.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace cuvet {
namespace {

Module make_module_with_images(std::string_view names) {
  Module module;
  for (const std::string_view name : split_nonempty(names)) {
    module.images.push_back({.kind = name.starts_with("sm_") ? ImageKind::cubin : ImageKind::ptx,
                             .arch = Arch::parse(get_text_after(name, "_")).value_or(Arch()),
                             .ptx_version = {7, 0}});
  }
  return module;
}

std::string select_image_name(std::string_view names, int gpu, Version cuda = {13, 0}) {
  const Module module = make_module_with_images(names);
  const ImageSelection selection = ImageSelector({gpu}, Driver::make_for_cuda(cuda), {}).select_image(module);
  return selection.load_error == LoadError::none ? selection.image->get_arch_name() : "none";
}

TEST(ImageSelector, CubinCompatibilityMatchesArchTable) {
  for (CsvReader row(get_embedded_csv("archs")); row.read_next_row();) {
    const auto compatible_capabilities = split_nonempty(row.get_text("cubin_runs_on"));
    for (const ArchInfo& gpu : get_known_archs()) {
      const std::string capability = std::to_string(gpu.arch.get_major()) + "." + std::to_string(gpu.arch.number % 10);
      const bool is_listed = std::ranges::count(compatible_capabilities, capability) != 0 ||
                             (capability == "11.0" && row.get_text("cc") == "10.1");
      EXPECT_EQ(select_image_name(row.get_text("sm"), gpu.arch.number) != "none", is_listed)
          << row.get_text("sm") << " on " << capability;
    }
  }
}

TEST(ImageSelector, SeveralCompatibleImagesSelectsClosestCubin) {
  EXPECT_EQ(select_image_name("sm_80 sm_86 sm_90 compute_89", 89), "sm_86");
  EXPECT_EQ(select_image_name("sm_100a sm_100f sm_100", 100), "sm_100a");
  EXPECT_EQ(select_image_name("sm_100a sm_100f", 103), "sm_100f");
}

TEST(ImageSelector, SuffixedPtxRequiresMatchingArchOrFamily) {
  EXPECT_EQ(select_image_name("compute_90a", 100), "none");
  EXPECT_EQ(select_image_name("compute_90a compute_90", 100), "compute_90");
  EXPECT_EQ(select_image_name("compute_100f", 103), "compute_100f");
  EXPECT_EQ(select_image_name("compute_100f", 120), "none");
  EXPECT_EQ(select_image_name("compute_101a", 110), "compute_101a");
}

TEST(ImageSelector, DesktopCubinOnOrinRequiresCuda132) {
  EXPECT_EQ(select_image_name("sm_80 sm_86", 87, {12, 6}), "none");
  EXPECT_EQ(select_image_name("sm_80 compute_80", 87, {12, 6}), "compute_80");
  EXPECT_EQ(select_image_name("sm_80", 87, {13, 2}), "sm_80");
  EXPECT_EQ(select_image_name("sm_87", 89, {13, 2}), "none");
}

TEST(ImageSelector, GpuNewerThanTablesUsesGeneralRule) {
  EXPECT_EQ(select_image_name("sm_120", 125), "sm_120");
  EXPECT_EQ(select_image_name("sm_120", 130), "none");
  EXPECT_EQ(select_image_name("sm_120 compute_120", 130), "compute_120");
}

TEST(ImageSelector, PtxAndDriverNewerThanTablesIsUnknown) {
  Module module = make_module_with_images("compute_90");
  module.images[0].ptx_version = {11, 0};
  const auto get_load_error = [&](uint16_t driver) {
    return ImageSelector({90}, Driver::make_for_version(Version(driver)), {}).select_image(module).load_error;
  };
  EXPECT_EQ(get_load_error(580), LoadError::ptx_too_new);
  EXPECT_EQ(get_load_error(900), LoadError::ptx_support_unknown);
}

} // namespace
} // namespace cuvet
