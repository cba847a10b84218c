#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/os/atomic_write.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace cuvet {
namespace {

TEST(Path, SplitsAndJoinsAtLastSlash) {
  EXPECT_EQ(get_file_name("/a/b.so"), "b.so");
  EXPECT_EQ(get_file_name("b.so"), "b.so");
  EXPECT_EQ(get_parent_directory("/a/b"), "/a");
  EXPECT_EQ(get_parent_directory("/a"), "/");
  EXPECT_EQ(get_parent_directory("a"), ".");
  EXPECT_EQ(join_path("a", "b"), "a/b");
  EXPECT_EQ(join_path("/", "b"), "/b");
  EXPECT_EQ(join_path("", "b"), "b");
}

TEST(Path, DotComponentsAreNormalized) {
  EXPECT_EQ(normalize_path("/a/./b//../c/"), "/a/c");
  EXPECT_EQ(normalize_path("a/../../../b"), "../../b");
  EXPECT_EQ(normalize_path("a/.."), ".");
  EXPECT_EQ(normalize_path("/a/.."), "/");
  EXPECT_EQ(resolve_path_from("/a/b", "../c"), "/a/c");
  EXPECT_EQ(resolve_path_from("/a/b", "/c/./d"), "/c/d");
  EXPECT_EQ(make_relative_path("/a/c/d", "/a/b"), "../c/d");
}

TEST(Path, ContainmentComparesWholeComponents) {
  EXPECT_TRUE(is_subpath("/a/b", "/a"));
  EXPECT_TRUE(is_subpath("/a", "/a"));
  EXPECT_TRUE(is_subpath("/a", "/"));
  EXPECT_FALSE(is_subpath("/ab", "/a"));
  EXPECT_EQ(find_common_directory("/a/b/c", "/a/bc"), "/a");
  EXPECT_EQ(find_common_directory("/a", "/b"), "/");
}

TEST(Path, WindowsSyntaxIsRecognized) {
  EXPECT_TRUE(has_drive_letter(R"(C:\CUDA)"));
  EXPECT_FALSE(has_drive_letter("/c/CUDA"));
  EXPECT_EQ(get_program_name(R"(C:\CUDA\bin\NVCC.EXE)"), "nvcc");
  EXPECT_EQ(get_program_name("/usr/bin/g++-12"), "g++-12");
}

TEST(Glob, EscapedTextMatchesOnlyItself) {
  for (const char* text : {"a*", "a?", "a[b]", "[!x]b", R"(a\b)"}) {
    EXPECT_TRUE(matches_glob(escape_glob(text), text)) << text;
    EXPECT_FALSE(matches_glob(escape_glob(text), "ab")) << text;
  }
}

TEST(Glob, SuffixPatternMatchesTrailingComponents) {
  EXPECT_TRUE(matches_path_suffix("*.a lib/*.so", "/usr/lib/x.so"));
  EXPECT_TRUE(matches_path_suffix("lib/*.so", "lib/x.so"));
  EXPECT_FALSE(matches_path_suffix("lib/*.so", "/usr/mylib/x.so"));
  EXPECT_FALSE(matches_path_suffix("lib/*.so", "/x.so"));
}

class ExpandGlob : public testing::Test {
protected:
  ExpandGlob() {
    for (const char* name : {"/a.cu", "/b.cu", "/.hidden.cu", "/src/c.cu", "/src/c.h", "/[x]/d.cu", R"(/y\z/e.cu)"}) {
      m_directory.add_file(name, "");
    }
  }

  std::vector<std::string> expand_pattern(std::string_view pattern) const {
    return make_real_file_system()->expand_glob(pattern, m_directory.get_path());
  }

  TemporaryDirectory m_directory;
};

TEST_F(ExpandGlob, RelativePatternReturnsSortedRelativePaths) {
  EXPECT_THAT(expand_pattern("*.cu"), testing::ElementsAre("a.cu", "b.cu"));
  EXPECT_THAT(expand_pattern(".*.cu"), testing::ElementsAre(".hidden.cu"));
  EXPECT_THAT(expand_pattern("s?c/[a-c].*"), testing::ElementsAre("src/c.cu", "src/c.h"));
}

TEST_F(ExpandGlob, AbsolutePatternReturnsAbsolutePaths) {
  EXPECT_THAT(make_real_file_system()->expand_glob(escape_glob(m_directory.get_path()) + "/*/c.h"),
              testing::ElementsAre(m_directory.get_path() + "/src/c.h"));
}

TEST_F(ExpandGlob, EscapedDirectoryMatchesLiterally) {
  EXPECT_THAT(expand_pattern(escape_glob("[x]") + "/*.cu"), testing::ElementsAre("[x]/d.cu"));
  EXPECT_THAT(expand_pattern(escape_glob(R"(y\z)") + "/*.cu"), testing::ElementsAre(R"(y\z/e.cu)"));
}

TEST_F(ExpandGlob, ParentOfMissingDirectoryIsResolvedLexically) {
  EXPECT_THAT(expand_pattern("obj/../a.*"), testing::ElementsAre("obj/../a.cu"));
}

TEST_F(ExpandGlob, NoMatchReturnsEmpty) {
  for (const char* pattern : {"", "missing.cu", "*.cpp", "a.cu/*"}) {
    EXPECT_THAT(expand_pattern(pattern), testing::IsEmpty()) << pattern;
  }
}

} // namespace
} // namespace cuvet
