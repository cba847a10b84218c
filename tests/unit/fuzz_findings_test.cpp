// Each file in tests/data/fuzz/READER/ is a regression input for the fuzz target READER.

#include "../fuzz/readers.hpp"
#include "test_files.hpp"
#include "util/format.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

TEST(Fuzzing, RegressionCorpusDoesNotThrow) {
  size_t replayed_count = 0;
  for (const fuzz::FuzzTarget& target : fuzz::get_fuzz_targets()) {
    for (const std::string& path :
         make_real_file_system()->expand_glob(get_repository_path(format("tests/data/fuzz/{}/*", target.name)))) {
      EXPECT_NO_THROW(target.run(read_test_file(path))) << path;
      ++replayed_count;
    }
  }
  EXPECT_EQ(replayed_count, make_real_file_system()->expand_glob(get_repository_path("tests/data/fuzz/*/*")).size());
}

} // namespace
} // namespace cuvet
