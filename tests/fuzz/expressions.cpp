#include "spec/expr/bounds.hpp"
#include "spec/expr/expression.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {
namespace {

using spec::Expression;
using spec::Value;

Value value_of_name(const std::string& name) {
  if (name == "sizes") return {spec::List{{std::int64_t{4}}, {2.5}, {true}}};
  if (name == "y") return {spec::Pointer{name}};
  if (name == "x") return {-0.75};
  return {std::int64_t{std::ssize(name)}};
}

// A search drops whatever the bounds rule out, unseen.
void require_within_bounds(const Expression& expression, const Value& value) {
  if (!value.is_number()) return;
  const spec::Bounds bounds = spec::bounds_of(expression.tree(), [](const std::string& name) {
    const spec::Bounds own = spec::bounds_of(value_of_name(name));
    return spec::Bounds{own.low - static_cast<double>(name.size() - 1), own.high};
  });
  require(bounds.low <= value.number() && value.number() <= bounds.high,
          "a value lies within its expression's bounds");
}

void require_same_when_written_out(const Expression& expression, const Value& value) {
  Expression again;
  // The brackets that it gains can take it past a limit.
  if (!succeeds([&] { again = Expression::parse(to_text(expression.tree()), {}); })) return;
  require(without_refusal([&] { return again.evaluate(value_of_name); }) == value,
          "an expression means the same once it is written out");
}

}  // namespace

void fuzz_expressions(std::string_view input) {
  const std::string text(input);
  if (text.find('{') != std::string::npos) {
    Expression::parse_template(text, {}).text(value_of_name);
    return;
  }
  const Expression expression = Expression::parse(text, {});
  const Value value = expression.evaluate(value_of_name);
  require_within_bounds(expression, value);
  require_same_when_written_out(expression, value);
}

Seeds expressions_seeds() {
  return {"1 + 2 * 3 ** 2 - -N / 4",
          "ROWS % 3 == 1 and not K // 2 > x or None",
          "1 < N <= 10 != ROWS >= 1e-3",
          "1 << 4 | 0x0e ^ ~N & 1_000 >> 2",
          "9223372036854775807 // -7.5 % 3",
          "'a' in ['a', \"b\"] if True else N not in (1, 2)",
          "[2**i for i in range(9, 0, -4) if i != 5] + list(sizes)",
          "min(3, x, max(sizes)) + ceil_div(ROWS, 4) * len(sizes) + sizes[-1]",
          "abs(floor(x)) + ceil(sqrt(2)) + int(log2(8)) + float(bool(N))",
          "[i32(N), u8(255), f16(x), bf16(1e9), f8e4m3(x), f64(1), y + 4]",
          "gemm<{N * 2}, {{ {sizes} }}>"};
}

}  // namespace kjit::fuzz
