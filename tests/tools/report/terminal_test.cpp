#include "tools/report/terminal.hpp"

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(ReportTable, ColumnsAreAlignedByCharactersAndEmptyOnesAreLeftOut) {
  report::Table table({"name", "unused", ">us"});
  table.add({"\xc2\xb5", "", "1"});
  table.add({"a\nb\x1b", "", "100"});
  table.add({"short"});
  EXPECT_THAT(table.lines(),
              ElementsAre("  name    us", "  \xc2\xb5        1", "  a b?   100", "  short"));
}

TEST(ReportTable, WithNoRowsItHasNoHeadings) {
  EXPECT_EQ(report::Table({"name"}).text(), "");
  EXPECT_EQ(report::Table({"name"}).markdown(), "");
}

TEST(ReportTable, MarkdownKeepsAlignmentAndEscapesMarkupButNotSnakeCase) {
  report::Table table({"name", "unused", ">us"});
  table.add({"_split_k|<b>", "", "1"});
  EXPECT_EQ(table.markdown(), "| name | us |\n|---|--:|\n| \\_split_k\\|\\<b\\> | 1 |\n");
}

}  // namespace
}  // namespace kjit::test
