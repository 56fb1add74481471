#include "cxx/tokens.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "cxx/launches.hpp"

namespace kjit::test {
namespace {

// The items of the first bracket, and then what follows it.
std::string items_of(std::string_view text) {
  const std::vector<cxx::Token> tokens = cxx::lex(text);
  cxx::Tokens rest = tokens;
  const std::string items = join(cxx::take_items(rest), " | ", cxx::spell);
  return items + " then " + cxx::spell(rest);
}

std::string launches_in(std::string_view text) {
  const std::vector<cxx::Token> tokens = cxx::lex_through_directives(text);
  return join(cxx::find_launches(tokens), "; ", [](const cxx::Launch& launch) {
    return cxx::spell(launch.kernel) + " on " + cxx::spell(launch.geometry);
  });
}

TEST(CxxTokens, CommasInBracketsAndTemplateArgumentsDoNotSplit) {
  EXPECT_EQ(items_of("(f(a, b), pair<int, x<y, z>> p, {1, 2}) + 1"),
            "f(a,b) | pair<int,x<y,z>>p | {1,2} then +1");
  EXPECT_EQ(items_of("<int N = (3 > 2), class T> void"), "int N=(3>2) | class T then void");
  EXPECT_EQ(items_of("()"), " then ");
}

TEST(CxxTokens, AComparisonOrAShiftOpensNoArguments) {
  EXPECT_EQ(items_of("(a < b, c << 2, d <= e)"), "a<b | c<<2 | d<=e then ");
  EXPECT_EQ(items_of("<bool A = N <= 2, bool B = N >= 4> x"), "bool A=N<=2 | bool B=N>=4 then x");
}

TEST(CxxTokens, ABracketThatNeverClosesRunsToTheEnd) {
  EXPECT_EQ(cxx::past_group(cxx::lex("( [ ] x"), 0), 4U);
  EXPECT_EQ(cxx::past_angles(cxx::lex("< a ; >"), 0), 2U);
}

TEST(CxxLaunches, TakeTheWholeNameOfTheKernel) {
  EXPECT_EQ(launches_in("if (n) a::template b<c<1>, N >= 8, 1 << 2><<<g, n >> 1>>>(x);"),
            "a::template b<c<1>,N>=8,1<<2> on g,n>>1");
  EXPECT_EQ(launches_in("#define RUN(s) k##s<<<1, 2>>>()\n(*f)<<<3, 4>>>();"),
            "k##s on 1,2; (*f) on 3,4");
}

TEST(CxxLaunches, AnOperatorsSpecializationIsNotOne) {
  EXPECT_EQ(launches_in("friend S& operator<<<T>(S&, T); void f() { k<<<1, 2>>>(); }"), "k on 1,2");
}

}  // namespace
}  // namespace kjit::test
