#include "base/json.hpp"

#include <fmt/core.h>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(JsonText, NestingIsTakenUpToItsLimitAndBracketsInStringsDoNotCount) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(parse_json(nested(max_file_nesting)).is_array());
  EXPECT_THAT(error_of([&] { parse_json(nested(max_file_nesting + 1)); }).what(),
              HasSubstr("at most 64 deep"));
  EXPECT_EQ(parse_json(fmt::format(R"("\"{}")", nested(100))).get<std::string>(),
            '"' + nested(100));
}

TEST(JsonText, MembersAreLimitedInEachObjectAndNotInTheWhole) {
  std::string members;
  for (std::size_t i = 1; i < max_object_members; ++i) members += R"("a":1,)";
  EXPECT_EQ(parse_json(fmt::format(R"({{{}"b":{{"c":1}}}})", members)).size(), 2U);
  EXPECT_THAT(error_of([&] { parse_json(fmt::format(R"({{{}"b":1,"c":1}})", members)); }).what(),
              HasSubstr("at most 10000 members"));
}

TEST(JsonText, AMistakeIsPlacedByLineAndColumn) {
  const Error error = error_of([] { parse_json("{\n  ]"); });
  EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
  EXPECT_THAT(error.what(), ::testing::StartsWith("parse error at line 2, column 3"));
}

TEST(JsonText, BytesThatAreNotUtf8AreReplacedOnWriting) {
  EXPECT_EQ(dump_json("a\xff", -1), "\"a\xef\xbf\xbd\"");
}

}  // namespace
}  // namespace kjit::test
