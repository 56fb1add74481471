#include "base/text.hpp"

#include <cmath>

#include "base/demangle.hpp"
#include "base/display.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Text, SplittingDropsEmptyPiecesAndJoiningKeepsThem) {
  EXPECT_THAT(split(",a,,b c,", ','), ElementsAre("a", "b c"));
  EXPECT_THAT(split("", ','), IsEmpty());
  EXPECT_EQ(join(std::vector<std::string>{"", "a", ""}, ","), ",a,");
}

TEST(Text, TrimmingTakesBlanksFromTheEndsOnly) {
  EXPECT_EQ(trim("\t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
}

TEST(Text, AReplacementIsNotSearchedAgain) {
  EXPECT_EQ(replace_all("aXa", "a", "aa"), "aaXaa");
  EXPECT_EQ(replace_all("aaa", "aa", "b"), "ba");
  EXPECT_EQ(replace_all("ab", "", "x"), "ab");
}

TEST(Text, AnIdentifierIsAsciiAndStartsWithNoDigit) {
  EXPECT_TRUE(is_identifier("_a1"));
  for (const char* text : {"", "1a", "a-b", "\xc3\xa9"}) EXPECT_FALSE(is_identifier(text)) << text;
}

TEST(Text, OnlyACloseNameIsSuggested) {
  EXPECT_EQ(did_you_mean("row", {"COLS", "ROWS"}), "; did you mean 'ROWS'?");
  EXPECT_EQ(did_you_mean("width", {"COLS", "ROWS"}), "");
  EXPECT_EQ(did_you_mean("x", {"y"}), "");
}

TEST(Text, BytesGetTheLargestUnitThatFitsUpToTebibytes) {
  EXPECT_EQ(describe_bytes(1023), "1023 B");
  EXPECT_EQ(describe_bytes(1024), "1.0 KiB");
  EXPECT_EQ(describe_bytes(3 << 19), "1.5 MiB");
  EXPECT_EQ(describe_bytes(1ULL << 50), "1024.0 TiB");
}

TEST(Text, OnlyAMangledNameIsDemangled) {
  EXPECT_EQ(demangle("_Z1kILi3EEvPi"), "void k<3>(int*)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z9cut"), "_Z9cut");
}

TEST(Display, ControlCharactersAreReplacedButLayoutAndLettersStay) {
  EXPECT_EQ(printable("a\x1b[0m\rb\x7f\xc2\x9b"), "a?[0m?b??");
  EXPECT_EQ(printable("a\r\n\tb \xc2\xb5s"), "a\n\tb \xc2\xb5s");
}

TEST(Display, AFigureHasFourDigitsAndAtMostFourDecimals) {
  EXPECT_EQ(figure(0), "");
  EXPECT_EQ(figure(0.001234), "0.0012");
  EXPECT_EQ(figure(1.23456), "1.235");
  EXPECT_EQ(figure(-12.3456), "-12.35");
  EXPECT_EQ(figure(123456.7), "123457");
  EXPECT_EQ(figure(HUGE_VAL), "inf");
}

}  // namespace
}  // namespace kjit::test
