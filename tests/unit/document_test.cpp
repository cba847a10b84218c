// Blocks that only the HTML report of `check` contains, in the other two formats, and trees of list items.

#include "output/document.hpp"
#include "output/html.hpp"
#include "output/markdown.hpp"
#include "output/text.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace cuvet {
namespace {

TEST(Document, DiagramsBecomeTablesInTextAndMarkdown) {
  const std::vector<ChainLink> layers = {{"libcuda", "", Verdict::fails}};
  const CodeSizes sizes{"solver", {{"sm_90", 3200}}};
  const Document document{.command = "check", .blocks = {StackDiagram{layers}, SizeChart{&sizes}}};
  EXPECT_EQ(render_text(document), "libcuda  none  broken\nsm_90  3.2 kB\n");
  EXPECT_EQ(render_markdown(document), "## cuvet check\n\n"
                                       "| Layer | Value | Status |\n|---|---|---|\n| libcuda | none | **broken** |\n\n"
                                       "| Architecture | Size |\n|---|---|\n| sm\\_90 | 3.2 kB |\n");
}

TEST(Document, ListItemsNestByDepth) {
  Document document;
  document.add_list_item({{"a"}});
  document.add_list_item({{"b"}}, 2);
  document.add_list_item({{"c"}});
  document.add_paragraph({{"d"}});
  EXPECT_EQ(render_text(document), "  a\n    b\n  c\nd\n");
  EXPECT_THAT(render_markdown(document), testing::EndsWith("\n\n- a\n  - b\n- c\n\nd\n"));
  EXPECT_THAT(render_html(document),
              testing::HasSubstr("<ul><li>a<ul><li>b</li></ul>\n</li>\n<li>c</li></ul>\n<p>d</p>"));
}

} // namespace
} // namespace cuvet
