#include "facts/host/target_spec.hpp"
#include "util/csv_table.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <gmock/gmock.h>

namespace cuvet {
namespace {

using testing::HasSubstr;

std::string describe_parsed_target(std::string_view target_spec) {
  try {
    const Host host = parse_target_spec(target_spec);
    return format("{} {}", host.gpus.at(0).model.arch.value_or(Arch()).to_string(),
                  host.kernel_driver.value_or(Driver()).branch.str());
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(TargetSpec, IgnoresCaseSpacingAndVendor) {
  for (const char* text :
       {"RTX 4090, driver 550", "rtx4090,driver550", "  NVIDIA GeForce RTX 4090 ;  Driver Version: 550.54.14\r\n",
        "4090 driver=550", "driver R550, rtx-4090", "RTX\u00a04090 24GB, CUDA 12.4", "sm_89, cuda 12.4.1",
        "SM89, driver 550.x", "compute capability 8.9, driver 550", "8.9, driver 550, cuda 12.4"}) {
    EXPECT_EQ(describe_parsed_target(text), "sm_89 550") << text;
  }
}

TEST(TargetSpec, ResolvesShortGpuNames) {
  const std::vector<std::pair<std::string, std::string>> names = {
      {"T4", "sm_75"},           {"tesla t4", "sm_75"},      {"V100", "sm_70"},        {"A100 80GB", "sm_80"},
      {"A10", "sm_86"},          {"A6000", "sm_86"},         {"L4", "sm_89"},          {"H100 SXM5", "sm_90"},
      {"H20", "sm_90"},          {"Orin", "sm_87"},          {"Jetson Nano", "sm_53"}, {"RTX 3050", "sm_86"},
      {"RTX 6000 Ada", "sm_89"}, {"RTX PRO 6000", "sm_120"}, {"Tesla T10", "sm_75"},   {"sm_90a", "sm_90"},
      {"sm_130", "sm_130"}};
  for (const auto& [name, arch] : names) {
    EXPECT_THAT(describe_parsed_target(name), testing::StartsWith(arch + " ")) << name;
  }
}

TEST(TargetSpec, ResolvesEveryGpuNameInTable) {
  for (const GpuInfo& gpu : get_known_gpus()) {
    EXPECT_THAT(describe_parsed_target(gpu.name), HasSubstr(gpu.arch.to_string())) << gpu.name;
  }
}

TEST(TargetSpec, DefaultsToNewestDriverForGpu) {
  EXPECT_EQ(describe_parsed_target("GTX 1080"), "sm_61 580");
  EXPECT_EQ(describe_parsed_target("K80"), "sm_37 470");
  EXPECT_EQ(describe_parsed_target("H100"), "sm_90 " + get_newest_known_driver().str());
}

TEST(TargetSpec, ListsCandidatesForAmbiguousName) {
  EXPECT_THAT(describe_parsed_target("RTX 6000"),
              testing::AllOf(HasSubstr("Quadro RTX 6000 (sm_75)"), HasSubstr("Ada Generation (sm_89)")));
  EXPECT_THAT(describe_parsed_target("GT 730"), testing::AllOf(HasSubstr("sm_21"), HasSubstr("sm_35")));
}

TEST(TargetSpec, SuggestsCorrectionForInvalidInput) {
  EXPECT_THAT(describe_parsed_target("RXT 4090"), HasSubstr("GeForce RTX 4090"));
  EXPECT_THAT(describe_parsed_target("H1000"), HasSubstr("H100"));
  EXPECT_THAT(describe_parsed_target("sm_91"), HasSubstr("sm_90"));
  EXPECT_THAT(describe_parsed_target("T4, driver 12.4"), HasSubstr("cuda 12.4"));
  EXPECT_THAT(describe_parsed_target("T4, cuda 550"), HasSubstr("driver 550"));
  EXPECT_THAT(describe_parsed_target("T4, drvier 550"), HasSubstr("'driver 550'"));
  EXPECT_THAT(describe_parsed_target("T4, driver 550, cuda 13.0"), HasSubstr("is for CUDA 12.4"));
  EXPECT_THAT(describe_parsed_target("driver 550"), HasSubstr("names no GPU"));
}

TEST(TargetSpec, EveryCloudInstanceHasKnownGpuAndCpu) {
  for (CsvReader row(get_embedded_csv("cloud_instances")); row.read_next_row();) {
    const std::string instance_type = replace_all(row.get_text("pattern"), "*", "8");
    const Host host = parse_target_spec(instance_type);
    EXPECT_EQ(host.gpus.at(0).model, parse_target_spec(row.get_text("gpu")).gpus.at(0).model) << instance_type;
    EXPECT_TRUE(host.cpu.has_value()) << instance_type;
  }
}

TEST(TargetSpec, GpuOfIntegratedArchitectureHasItsCpu) {
  for (const GpuInfo& gpu : get_known_gpus()) {
    if (const auto arch_cpu = find_required_cpu({.arch = gpu.arch})) {
      EXPECT_EQ(find_required_cpu(gpu.to_model()), arch_cpu) << gpu.name;
    }
  }
}

} // namespace
} // namespace cuvet
