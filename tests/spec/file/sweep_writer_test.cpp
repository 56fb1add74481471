#include "spec/file/sweep_writer.hpp"

#include "base/text.hpp"
#include "spec/file/spec.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using spec::TomlKey;
using spec::TomlValue;

TEST(SweepWriter, AnyTextInAStringOrACommentIsReadBackAsText) {
  const std::string text = "a\"\nseed = 7\r\n[x] \\ \t\x01\x7f \xc3\xa9 #";
  spec::SweepWriter file;
  file.comment(text + "\xff");
  file.add("name", TomlValue::string(text));
  file.start_item("kernel");
  file.add("source", TomlValue::string(project_file("tests/fuzz/seeds/scale.cu")));
  file.add("entry", TomlValue::string("scale"));
  file.add("grid", TomlValue::expression("1"));
  file.add("block", TomlValue::expression("2 * 16"));
  file.add("args", TomlValue::list({}));
  EXPECT_EQ(spec::load_spec(file.text(), "/project/sweep.toml", {}).name, text);
}

TEST(SweepWriter, AKeyIsQuotedWhereItWouldBeReadAsSomethingElse) {
  EXPECT_EQ(TomlKey("rows_2").text(), "rows_2");
  EXPECT_EQ(TomlKey("").text(), R"("")");
  EXPECT_EQ(TomlKey::dotted("npy", "a.b").text(), R"(npy."a.b")");
}

TEST(SweepWriter, AnExpressionIsANumberOnlyIfTomlCanHoldIt) {
  EXPECT_EQ(TomlValue::expression("0").text(), "0");
  EXPECT_EQ(TomlValue::expression("9223372036854775807").text(), "9223372036854775807");
  for (const std::string text : {"", "010", "4u", "9223372036854775808"})
    EXPECT_EQ(TomlValue::expression(text).text(), '"' + text + '"');
}

TEST(SweepWriter, ALongListIsWrappedBetweenItsItems) {
  const TomlValue item = TomlValue::string(std::string(40, 'x'));
  EXPECT_EQ(replace_all(TomlValue::wrapped_list({item, item}).text(), item.text(), "X"), "[X, X]");
  EXPECT_EQ(replace_all(TomlValue::wrapped_list({item, item, item}, 1).text(), item.text(), "X"),
            "[\n    X, X,\n    X,\n  ]");
}

}  // namespace
}  // namespace kjit::test
