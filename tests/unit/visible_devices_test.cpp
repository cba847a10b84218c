// The expected statuses were measured with driver 580.178.04 on a machine with one GPU.

#include "cuda/visible_devices.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

const std::string k_digits = "a1b2c3d4-0eb4-27f3-82ce-0a30a2dbcc63";
const std::string k_uuid = "GPU-" + k_digits;

int predict_cuda_init_status(const std::string& value) {
  const VisibleDevices visible = parse_visible_devices(value, {k_uuid});
  if (visible.has_duplicate) {
    return 101;
  }
  return visible.gpu_indexes.empty() ? 100 : 0;
}

TEST(VisibleDevices, ValidFirstEntryKeepsGpuVisible) {
  for (const char* value : {"0",    "00",   "+0",     "-0",         "0,",    "0,1",          "0,x",
                            "0,-1", "0x",   "0;1",    "0 1",        "0-3",   " 0",           "0 ",
                            "0.5",  "0,,0", "0,-1,0", "4294967296", "GPU-a", "GPU-A1B2C3D4", "GPU-a1b2c3d40eb427f3"}) {
    EXPECT_EQ(predict_cuda_init_status(value), 0) << value;
  }
  for (const std::string& value :
       {k_uuid, k_uuid + " ", k_uuid + "x", k_uuid + ",0", "0," + k_uuid, "MIG-" + k_digits}) {
    EXPECT_EQ(predict_cuda_init_status(value), 0) << value;
  }
}

TEST(VisibleDevices, InvalidFirstEntryReturnsNoDevice) {
  for (const char* value : {"", "-1", "1", "1,0", "-1,0", ",0", "all", "none", "NoDevFiles", "\"0\"", "'0'", "[0]",
                            "cuda:0", "GPU-", "GPU-ffff"}) {
    EXPECT_EQ(predict_cuda_init_status(value), 100) << value;
  }
  for (const std::string& value : {k_digits, "gpu-" + k_digits, " " + k_uuid}) {
    EXPECT_EQ(predict_cuda_init_status(value), 100) << value;
  }
}

TEST(VisibleDevices, DuplicateEntryReturnsInvalidDevice) {
  for (const std::string& value : std::vector<std::string>{"0,0", "0,00", "0, 0", k_uuid + "," + k_uuid}) {
    EXPECT_EQ(predict_cuda_init_status(value), 101) << value;
  }
}

TEST(VisibleDevices, MigInstanceIsIndeterminate) {
  EXPECT_TRUE(parse_visible_devices("MIG-0123", {k_uuid}).is_indeterminate);
}

} // namespace
} // namespace cuvet
