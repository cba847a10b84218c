#include "facts/package/requirement.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

TEST(Requirement, SeveralUpperBoundsKeepLowest) {
  for (const char* text :
       {"pkg<12.5,~=12.1", "pkg~=12.1,<12.5", "pkg<12.5,<13", "pkg<12.5,<=12.5", "pkg<=12.5,<12.5"}) {
    const Requirement requirement = Requirement::parse(text);
    EXPECT_TRUE(requirement.allows_at_least({12, 4})) << text;
    EXPECT_FALSE(requirement.allows_at_least({12, 5})) << text;
  }
}

TEST(Requirement, InclusiveOrPrefixBoundAllowsThatVersion) {
  for (const char* text : {"pkg<=12.5,<13", "pkg~=12.5.0,<14", "pkg==12.5.*", "pkg =12.5"}) {
    const Requirement requirement = Requirement::parse(text);
    EXPECT_TRUE(requirement.allows_at_least({12, 5})) << text;
    EXPECT_FALSE(requirement.allows_at_least({12, 6})) << text;
  }
}

} // namespace
} // namespace cuvet
