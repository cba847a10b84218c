#include "facts/binary/demangle.hpp"
#include "util/format.hpp"
#include "util/sha1.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

// The substitution for the zero-based `index`: S_, S0_, S1_, ..., in base 36.
std::string format_substitution(size_t index) {
  constexpr std::string_view k_digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (index == 0) {
    return "S_";
  }
  const size_t number = index - 1;
  return format("S{}{}_", number < 36 ? "" : k_digits.substr(number / 36, 1), k_digits[number % 36]);
}

// p<a, p<a, a>, p<p<a, a>, p<a, a>>, ...>: each template argument is twice as long as the one before it.
std::string make_exponential_type(size_t depth) {
  std::string type = "1pI1a";
  for (size_t level = 1; level <= depth; ++level) {
    type += format("S_I{0}{0}E", format_substitution(level));
  }
  return type + "E";
}

TEST(DemangleSymbol, ItaniumNameIsDemangled) {
  EXPECT_EQ(demangle_symbol("_Z5saxpyifPfS_"), "saxpy(int, float, float*, float*)");
  EXPECT_EQ(demangle_symbol("_Z6launchIJifEEvDpT_"), "void launch<int, float>(int, float)");
  EXPECT_EQ(demangle_symbol("_Z1f" + make_exponential_type(1)), "f(p<a, p<a, a> >)");
}

TEST(DemangleSymbol, OtherNameIsUnchanged) {
  for (const char* symbol : {"", "i", "main", "_Z", "_Z999x", "?run@@YAXXZ"}) {
    EXPECT_EQ(demangle_symbol(symbol), symbol);
  }
}

TEST(DemangleSymbol, ExponentialExpansionIsUnchanged) {
  for (const char* prefix : {"_Z1f", "_Z1fDp"}) {
    const std::string symbol = prefix + make_exponential_type(60);
    EXPECT_EQ(demangle_symbol(symbol), symbol);
  }
}

TEST(DemangleSymbol, DeepNestingIsUnchanged) {
  for (const size_t depth : {2000U, 1'000'000U}) {
    const std::string symbol = "_Z1f" + std::string(depth, 'P') + "i";
    EXPECT_EQ(demangle_symbol(symbol), symbol);
  }
}

#ifdef CUVET_HAVE_LIBIBERTY
TEST(DemangleSymbol, NameOver1024BytesIsDemangled) {
  const std::string name(1500, 'k');
  EXPECT_EQ(demangle_symbol("_Z1500" + name + "v"), name + "()");
}
#endif

TEST(ComputeSha1, MatchesFips180Example) {
  EXPECT_EQ(compute_sha1({"a", "", "bc"}), "a9993e364706816aba3e25717850c26c9cd0d89d");
}

} // namespace
} // namespace cuvet
