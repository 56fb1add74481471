#include "cxx/struct_layout.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "cxx/outline.hpp"

namespace kjit::test {
namespace {

// Of the type S, where T stands for double.
std::string layout_in(std::string_view source) {
  const auto bytes_of_number = [](const std::string& type) -> std::size_t {
    return type == "char" ? 1 : type == "float" ? 4 : type == "double" ? 8 : 0;
  };
  const std::optional<cxx::Layout> layout = cxx::layout_of(
      {"S"}, cxx::Outline(source).declarations(), {bytes_of_number, {{"T", "double"}}});
  if (!layout) return "unknown";
  const std::string fields = join(layout->fields, " ", [](const cxx::Layout::Field& field) {
    return fmt::format("{}@{}", field.name, field.position);
  });
  return fmt::format("{} of {}{}", fields, layout->bytes, layout->is_conditional ? ", maybe" : "");
}

TEST(StructLayout, AlignsNumbersPointersArraysAndVectors) {
  EXPECT_EQ(layout_in("struct S { char a; const float *p, b[2]; T c = 1; char d; };"),
            "a@0 p@8 b_0@16 b_1@20 c@24 d@32 of 40");
  EXPECT_EQ(layout_in("typedef struct { char a; float2 v; char b; float3 w; } S;"),
            "a@0 v_x@8 v_y@12 b@16 w_x@20 w_y@24 w_z@28 of 32");
}

TEST(StructLayout, FollowsABaseNestedStructsAndAliases) {
  EXPECT_EQ(layout_in(R"(
    namespace n { struct Base { using Index = double; float a; }; struct Empty {}; }
    struct Pair { char x; Index y; };
    struct S : public n::Base { n::Empty e; char c; Pair p; };)"),
            "a@0 c@5 p_x@8 p_y@16 of 24");
}

TEST(StructLayout, MethodsAndStaticMembersTakeNoRoom) {
  EXPECT_EQ(layout_in(R"(struct S;
    struct S { float a; S() : a{0} {} float get() const { return a; } static float n; float b; };)"),
            "a@0 b@4 of 8");
}

TEST(StructLayout, OnlyAFieldUnderAnIfMakesItConditional) {
  EXPECT_EQ(layout_in("struct A {\n#ifdef X\nfloat a;\n#endif\n}; struct S { A p; char b; };"),
            "p_a@0 b@4 of 8, maybe");
  EXPECT_EQ(layout_in("#ifndef H\nstruct S {\n#if X\nvoid f() {}\n#endif\nfloat a; };\n#endif"),
            "a@0 of 4");
}

TEST(StructLayout, IsUnknownWhereItWouldBeAGuess) {
  for (const char* source :
       {"union S { float a; char b; };", "struct alignas(16) S { float a; };",
        "struct S { char a : 3; };", "struct S { float a[N]; };", "struct S { Other a; };",
        "struct S { virtual void f(); float a; };", "struct S { FIELDS(a); float b; };",
        "struct A { char a; }; struct B { char b; }; struct S : A, B {};", "struct S { S s; };",
        "struct S { double a[4096], b; };"})
    EXPECT_EQ(layout_in(source), "unknown") << source;
}

}  // namespace
}  // namespace kjit::test
