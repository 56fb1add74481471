#include "cxx/declarations.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>

#include "base/text.hpp"
#include "cxx/launches.hpp"
#include "cxx/outline.hpp"
#include "cxx/signatures.hpp"

namespace kjit::test {
namespace {

std::string summarize(const std::vector<cxx::Declaration>& declarations) {
  return join(declarations, "; ", [](const cxx::Declaration& one) {
    constexpr std::array kinds{"function ", "type ", "variable ", "other"};
    std::string text = kinds.at(static_cast<std::size_t>(one.kind));
    for (const cxx::Tokens name : one.namespaces) text += cxx::spell(name) + "::";
    if (!one.owner.empty()) text += fmt::format("{}.", one.owner);
    text += join(one.names, ",");
    return one.members.empty() ? text : fmt::format("{} {{{}}}", text, summarize(one.members));
  });
}

std::string declared_in(std::string_view source) {
  return summarize(cxx::Outline(source).declarations());
}

std::string kernels_in(std::string_view source) {
  const auto types = [](const std::vector<cxx::Parameter>& all) {
    return join(all, ",", [](const cxx::Parameter& one) { return one.type; });
  };
  return join(cxx::find_kernels(source), " ", [&](const cxx::Signature& kernel) {
    return fmt::format("{}<{}>({}){}", kernel.name, types(kernel.templates),
                       types(kernel.arguments), kernel.launch_bound);
  });
}

TEST(CxxDeclarations, HaveAKindNamesAndMembers) {
  EXPECT_EQ(declared_in(R"(
    int a = f(1), b[2];
    typedef struct { float x; } Point;
    template <class T> struct Box : Base { Box() : n{0} {} private: int n; };
    void Box::clear() const {}
    enum Mode { fast };)"),
            "variable a,b; type Point {variable x}; type Box {function Box; variable n}; "
            "function Box.clear; other");
}

TEST(CxxDeclarations, KnowTheirNamedNamespaces) {
  EXPECT_EQ(declared_in(R"(namespace a::b { inline namespace v1 { namespace { extern "C" {
                             int x; } } } int y; } int z;)"),
            "variable a::b::v1::x; variable a::b::y; variable z");
}

TEST(CxxDeclarations, AnOutlineOfUnbalancedCodeIsEmpty) {
  EXPECT_EQ(declared_in("int x; void f() {"), "");
  EXPECT_EQ(declared_in("int x; } {"), "");
}

// A reader that was quadratic in any of these would not finish.
TEST(CxxDeclarations, LongRunsOfOneFragmentAreRead) {
  for (const char* fragment : {"struct ", "struct a : ", "a < ", "( ", "k <<< ", "> <<< >>> ( "}) {
    std::string source = "__global__ void k(int) {} ";
    for (int i = 0; i < 50'000; ++i) source += fragment;
    EXPECT_EQ(kernels_in(source), "k<>(int)") << fragment;
    const std::vector<cxx::Token> tokens = cxx::lex(source);
    EXPECT_EQ(cxx::split_items(tokens).size(), 1U) << fragment;
    EXPECT_EQ(cxx::find_launches(tokens).size(), contains(fragment, ">>>") ? 50'000U : 0U);
  }
}

TEST(CxxKernels, AMacroOnALineOfItsOwnDoesNotHideTheTemplate) {
  EXPECT_EQ(kernels_in(R"(
    template <int N, class T>
    LAUNCH_BOUNDS(N, 4)
    __global__ void a(T x) {}
    __launch_bounds__(64) __global__ void WITH_CLUSTER(2) b(int x) __attribute__((used)) {})"),
            "a<int,typename>(T) b<>(int)64");
}

TEST(CxxKernels, AreFoundInEachAlternativeButNotInDisabledCode) {
  EXPECT_EQ(kernels_in(R"(
    namespace n {
    __global__ void first() {}
    #ifdef WIDE
    __global__ void k(double* y) {
    #else
    __global__ void k(float* y) {
    #endif
    }
    #if 0
    __global__ void never() {}
    #endif
    })"),
            "n::first<>() n::k<>(double) n::k<>(float)");
}

TEST(CxxKernels, AreFoundThoughAMacroHidesABrace) {
  EXPECT_EQ(kernels_in("__global__ void a() { FOR_EACH(i) f(i); } } __global__ void b() {}"),
            "a<>() b<>()");
  EXPECT_EQ(kernels_in("__global__ void a() { if (x) { END_IF; } __global__ void b() {}"),
            "a<>() b<>()");
}

TEST(CxxSignatures, EndBeforeQualifiersAndInitializers) {
  const cxx::Outline outline("auto S::run(int n) const -> decltype(f(n)) {} S::S(int m) : a(m) {}");
  EXPECT_EQ(cxx::signature_of(outline.declarations().at(0)).name, "run");
  EXPECT_EQ(cxx::signature_of(outline.declarations().at(1)).arguments.at(0).name, "m");
}

}  // namespace
}  // namespace kjit::test
