#include "analysis/check/scenario/arch_specific_modules.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/os/process.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"
#include "util/version.hpp"

#include <gtest/gtest.h>

namespace cuvet {
namespace {

using namespace std::literals;

TEST(EscapeControlCharacters, OnlyUnprintableTextIsEscaped) {
  EXPECT_EQ(escape_control_characters("a\033[2Jb\r\n"), R"(a\x1b[2Jb\r\n)");
  EXPECT_EQ(escape_control_characters("\xC2\x9B \xFF"), R"(\x9b \xff)");
  EXPECT_EQ(escape_control_characters(R"(größe 日本 'a'\''b' "c")"), R"(größe 日本 'a'\''b' "c")");
}

TEST(QuoteShellArgument, SpecialCharactersRoundTripThroughShell) {
  for (const char* text : {"plain/path", "", "two words", "it's", "$(echo x) `y` \\ \" * ; ~", "a\nb"}) {
    EXPECT_EQ(try_capture_stdout({"/bin/sh", "-c", "printf %s " + quote_shell_argument(text)}, 10s), text);
  }
}

TEST(TextEncoding, LeadingUtf8BomIsStripped) {
  EXPECT_EQ(strip_utf8_bom("\xEF\xBB\xBFtext"), "text");
  EXPECT_EQ(strip_utf8_bom("text\xEF\xBB\xBF"), "text\xEF\xBB\xBF");
  EXPECT_EQ(strip_utf8_bom("\xEF\xBB"), "\xEF\xBB");
}

TEST(TextEncoding, Utf16InEitherByteOrderIsDecoded) {
  for (const std::string_view bytes : {"\xFF\xFEx\0\xE9\0\x3D\xD8\x00\xDE"sv, "\xFE\xFF\0x\0\xE9\xD8\x3D\xDE\x00"sv}) {
    EXPECT_TRUE(has_utf16_bom(bytes));
    EXPECT_EQ(decode_utf16(bytes), "x\u00E9\U0001F600");
  }
  EXPECT_EQ(decode_utf16("\xFF\xFE"), "");
  EXPECT_FALSE(has_utf16_bom(k_utf8_bom));
}

TEST(TextEncoding, InvalidUtf16Throws) {
  EXPECT_THROW(decode_utf16("\xFF\xFEx"), Error);
  EXPECT_THROW(decode_utf16("\xFF\xFE\x3D\xD8"), Error);
  EXPECT_THROW(convert_utf16_to_utf8(std::u16string{0xDE00, u'x'}), Error);
}

TEST(Version, ComparesNumericallyAndPreservesLeadingZeros) {
  EXPECT_LT(Version::parse("580.95.05"), Version::parse("580.178.04"));
  EXPECT_EQ(Version::parse("580.65.06").value_or(Version()).str(), "580.65.06");
  for (const char* text : {"", "1.", ".1", "1..2", "1.2.3.4.5", "-1", "70000", "1.x"}) {
    EXPECT_EQ(Version::parse(text), std::nullopt) << text;
  }
}

bool is_arch_specific_kernel_name(const std::string& kernel) {
  return is_arch_specific_module({.images = {{.arch = {80}}}, .kernel_names = {kernel}});
}

TEST(ArchSpecificModule, OnlyArchTokenInKernelNameMatches) {
  EXPECT_TRUE(is_arch_specific_kernel_name("gemm_sm80_kernel"));
  EXPECT_TRUE(is_arch_specific_kernel_name("_ZN7cutlass4arch4Sm90E"));
  EXPECT_TRUE(is_arch_specific_kernel_name("ampere_sgemm_128x64_nn"));
  EXPECT_FALSE(is_arch_specific_kernel_name("_ZN3cub17CUB_200700_SM_80011EmptyKernelIvEEvv"));
  EXPECT_FALSE(is_arch_specific_kernel_name("maxwell_update_fields"));
  EXPECT_FALSE(is_arch_specific_kernel_name("prism80"));
}

} // namespace
} // namespace cuvet
