#include "analysis/migrate/file_patch.hpp"
#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/source/lexer.hpp"
#include "analysis/migrate/source/tokenized_source.hpp"
#include "util/strings.hpp"

#include "util/csv_table.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <string>
#include <vector>

namespace cuvet::migration {
namespace {

std::string concatenate_lexemes(std::string_view text) {
  std::string joined;
  for (Lexeme lexeme = lex_token(text); lexeme.kind != TokenKind::end; lexeme = lex_token(text)) {
    RC_ASSERT(lexeme.length > 0 && lexeme.length <= text.size());
    joined += text.substr(0, lexeme.length);
    text.remove_prefix(lexeme.length);
  }
  return joined;
}

// Random bytes rarely reach the edge cases of the lexer, so this joins random C++ fragments.
std::string generate_source_code() {
  static const std::vector<std::string_view> k_fragments = {"\n",          "\r\n",     "\r",
                                                            "\\",          " ",        "\"",
                                                            "'",           "R\"x(",    ")x\"",
                                                            "/*",          "*/",       "//",
                                                            "#if ",        "#else",    "#endif",
                                                            "#define ",    "(",        ")",
                                                            "{",           "}",        "[",
                                                            "]",           ";",        "<",
                                                            ">>",          "1e+",      "0'1",
                                                            "a",           "operator", "struct ",
                                                            "=",           "defined",  "__CUDA_ARCH__",
                                                            "\xef\xbb\xbf"};
  std::string code;
  for (const std::string_view fragment :
       *rc::gen::container<std::vector<std::string_view>>(rc::gen::elementOf(k_fragments))) {
    code += fragment;
  }
  return code;
}

TEST(MigrationLexer, ArbitraryBytesRoundTrip) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& bytes) {
    for (const std::string& text : {std::string(bytes.begin(), bytes.end()), generate_source_code()}) {
      RC_ASSERT(concatenate_lexemes(text) == text);
    }
  }));
}

TEST(TokenizedSource, ArbitraryCodeKeepsIndexesInBounds) {
  EXPECT_TRUE(rc::check([] {
    const std::string code = generate_source_code();
    const TokenizedSource source(code, Version(13));
    for (size_t index = 1; index < source.size(); ++index) {
      RC_ASSERT(source.get_end_offset(index) <= code.size());
      RC_ASSERT(source.skip_balanced(index) > index && source.skip_balanced(index) <= source.size());
      RC_ASSERT(source.skip_template_arguments(index) < source.size());
      RC_ASSERT(source.find_statement_start(index) <= index && source.find_operand_start(index) <= index);
    }
  }));
}

// Applies `diff` by its line numbers, and asserts that every context and removed line matches `text`.
std::string apply_unified_diff(std::string_view text, std::string_view diff) {
  std::string result;
  size_t line = 1;
  const auto consume_line = [&] {
    const std::string_view line_text = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line_text.size());
    ++line;
    return line_text;
  };
  const std::string marked_diff =
      replace_all(diff.substr(std::min(diff.size(), diff.find("@@"))), "\n\\ No newline at end of file", "$");
  for (const std::string_view row : split_nonempty(marked_diff, "\n")) {
    const std::string content =
        row.ends_with('$') ? std::string(row.substr(1, row.size() - 2)) : std::string(row.substr(1)) + "\n";
    while (row[0] == '@' && line < parse_number(split_nonempty(row, "@ -,")[0])) {
      result += consume_line();
    }
    if (row[0] == '-' || row[0] == ' ') {
      const std::string old_line(consume_line());
      RC_ASSERT(old_line == content);
    }
    result += row[0] == '+' || row[0] == ' ' ? content : "";
  }
  return result.append(text);
}

TEST(FilePatch, AppliedDiffEqualsAppliedEdits) {
  EXPECT_TRUE(rc::check([] {
    const auto text_generator = rc::gen::container<std::string>(rc::gen::element('a', 'b', '\n'));
    FilePatch patch{.original_content = *text_generator};
    for (int count = *rc::gen::inRange(0, 5); count > 0; --count) {
      const size_t begin = *rc::gen::inRange<size_t>(0, patch.original_content.size() + 1);
      patch.edits.push_back({begin, std::min(patch.original_content.size(), begin + *rc::gen::inRange<size_t>(0, 4)),
                             *rc::gen::resize(4, text_generator)});
    }
    normalize_edits(patch.edits);
    RC_ASSERT(apply_unified_diff(patch.original_content, patch.format_diff("name")) == patch.apply());
  }));
}

TEST(Removals, ActionColumnParsesToEnum) {
  EXPECT_EQ(find_name_removals("cudaThreadExit").at(0).action, RemovalAction::rename);
  ASSERT_NE(find_header_removal("cutil.h"), nullptr);
  EXPECT_EQ(find_header_removal("cutil.h")->action, RemovalAction::sdk);
  EXPECT_EQ(get_removed_options().at(0).action, RemovalAction::replace);
}

TEST(Removals, TypeLetterWildcardMatchesOnlyTypeLetters) {
  EXPECT_FALSE(find_name_removals("cusparseScsrmv").empty());
  EXPECT_FALSE(find_name_removals("cusparseZcsrmv").empty());
  EXPECT_TRUE(find_name_removals("cusparseQcsrmv").empty());
}

TEST(Removals, RowWithSupportHeaderIsDeclaredInIt) {
  for (CsvReader row(get_embedded_csv("removed_names")); row.read_next_row();) {
    const std::string name(row.get_text(row.get_text("action") == "wrap-caller" ? "use" : "name"));
    const std::string expected_name =
        row.get_text("action").starts_with("wrap") ? "cuvet_" + name : std::string(split_nonempty(name, ":").back());
    EXPECT_TRUE(row.get_text("support").empty() ||
                contains(get_support_header_content(row.get_text("support")), expected_name))
        << name;
  }
}

} // namespace
} // namespace cuvet::migration
