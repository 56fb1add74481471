#include "spec/expr/expression.hpp"

#include <fmt/core.h>
#include <rapidcheck.h>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

spec::Value value_of(const std::string& text) {
  return spec::Expression::parse(text, {"f", 1, 1, "key"}).evaluate([](const std::string&) {
    return spec::Value{std::int64_t{10}};
  });
}

TEST(Expressions, MeanWhatTheyMeanInPython) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"1 + 2 * 3 ** 2", "19"},
      {"-2 ** 2", "-4"},
      {"2 ** 3 ** 2", "512"},
      {"2 ** -1", "0.5"},
      {"6 / 3", "2.0"},
      {"-7 // 2", "-4"},
      {"-7 % 3", "2"},
      {"7 % -3", "-2"},
      {"-7.5 // 2", "-4.0"},
      {"1e-3 * 1_000", "1.0"},
      {"1 < N <= 10", "true"},
      {"3 > 2 > 2", "false"},
      {"not N == 10 or 0", "0"},
      {"0 and 1 // 0", "0"},
      {"1 // 0 if N < 5 else 2 if N < 9 else 3", "3"},
      {"1 << 4 | 0x0e-1", "29"},
      {"N not in (1, 2)", "true"},
      {"'a' in ['a', \"b\"]", "true"},
      {"True + 1", "2"},
      {"1 == 1.0", "true"},
      {"min(3, 1.5, 2)", "1.5"},
      {"max([1, N])", "10"},
      {"ceil_div(N, 4)", "3"},
      {"sqrt(16)", "4.0"},
      {"ctype('bf16')", "__nv_bfloat16"},
      {"range(9, 0, -4)", "[9, 5, 1]"},
      {"[1] + list(range(32, 97, 32))", "[1, 32, 64, 96]"},
      {"[4, 5][-1]", "5"},
      {"range(3, 1)", "[]"}};
  for (const auto& [text, wanted] : cases) EXPECT_EQ(value_of(text).text(), wanted) << text;
}

TEST(Expressions, FloorDivisionAndRemainderAlwaysRecombine) {
  EXPECT_TRUE(rc::check([](int a, int b) {
    RC_PRE(b != 0);
    const std::int64_t remainder = value_of(fmt::format("({}) % ({})", a, b)).integer();
    RC_ASSERT(value_of(fmt::format("({}) // ({})", a, b)).integer() * b + remainder == a);
    RC_ASSERT(remainder == 0 || (remainder < 0) == (b < 0));
  }));
}

TEST(Expressions, MistakesSayWhereAndWhat) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"1 +", "f:1:4: the expression ends too soon in key"},
      {"N > 1 && N < 9", "f:1:7: unexpected '&&' in key; did you mean 'and'?"},
      {"ceildiv(N, 2)", "f:1:1: unknown function 'ceildiv' in key; did you mean 'ceil_div'?"},
      {"4 + N // (N - 10)", "f:1:7: division by zero in key"},
      {"2 ** 64", "f:1:3: the result does not fit in 64 bits in key"},
      {"i8(128)", "f:1:1: 128 does not fit in i8 in key"},
      {"u32(-1)", "f:1:1: -1 does not fit in u32 in key"},
      {"i32(N / 4)", "f:1:1: expected a whole number, not 2.5 in key"},
      {"__import__('os')", "f:1:1: unknown function '__import__' in key"},
      {"range(10 ** 12)", "f:1:1: a list may have at most 1000000 items in key"},
      {std::string(500, '('), "f:1:202: an expression may nest at most 200 deep in key"}};
  for (const auto& [text, wanted] : cases)
    EXPECT_STREQ(error_of([&source = text] { value_of(source); }).what(), wanted);
}

TEST(Expressions, DeepOnesAreWrittenOutInOnePass) {
  std::string text = "N";
  for (int i = 0; i < 60; ++i) text = fmt::format("-abs({})", text);
  EXPECT_EQ(to_text(spec::parse_expression(text)), text);
}

}  // namespace
}  // namespace kjit::test
