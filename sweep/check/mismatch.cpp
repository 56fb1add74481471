#include "sweep/check/mismatch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "base/text.hpp"
#include "protocol/tolerance.hpp"

namespace kjit::sweep {
namespace {

constexpr std::uint64_t elements_per_fetch = 1 << 20;
constexpr std::uint64_t max_map_cells = 64;  // each way
constexpr std::int64_t max_period = 1024;

using tolerance::allowed_error;
using tolerance::matches;

// What all the wrong values have in common.
class WrongValues {
 public:
  explicit WrongValues(const Tolerance& tolerance) : tolerance_(tolerance) {}

  void add(double actual, double expected) {
    if (!factor_) factor_ = actual / expected;
    is_scaled_ = is_scaled_ && matches(actual, *factor_ * expected,
                                       Tolerance{std::max(tolerance_.rtol, 1e-6) * 2,
                                                 tolerance_.atol * std::abs(*factor_)});
    is_finite_anywhere_ = is_finite_anywhere_ || std::isfinite(actual);
    const double tolerances = std::abs(actual - expected) / allowed_error(expected, tolerance_);
    worst_ = std::isnan(tolerances) ? HUGE_VAL : std::max(worst_, tolerances);
  }

  std::string text() const {
    if (!is_finite_anywhere_) return "are NaN or infinite";
    if (worst_ <= 10)
      return fmt::format("are within {:.0f} times the tolerance", std::ceil(worst_));
    const double factor = factor_.value_or(1);
    if (!is_scaled_ || !std::isfinite(factor)) return "";
    if (factor == 0) return "are zero";
    return std::abs(factor + 1) < 1e-2
               ? "have the wrong sign"
               : fmt::format("are {:.3g} times what they should be", factor);
  }

 private:
  Tolerance tolerance_;
  std::optional<double> factor_;
  bool is_scaled_ = true;
  bool is_finite_anywhere_ = false;
  double worst_ = 0;
};

// The positions along one axis that have errors.
struct Axis {
  std::string noun;  // "column"
  std::vector<bool> has_error;

  // Empty if they are everywhere, or scattered.
  std::string pattern() const {
    const std::int64_t size = std::ssize(has_error);
    const std::int64_t count = std::ranges::count(has_error, true);
    const std::int64_t first = std::ranges::find(has_error, true) - has_error.begin();
    const std::int64_t run =
        std::find(has_error.begin() + first, has_error.end(), false) - has_error.begin() - first;
    if (count == size) return "";
    if (count == 1)
      return first == size - 1 ? "the last " + noun : fmt::format("{} {}", noun, first);
    if (run == count)
      return fmt::format("{}s {}", noun,
                         first + run == size ? fmt::format("from {} on", first)
                                             : fmt::format("{} to {}", first, first + run - 1));
    const std::int64_t period = std::find(has_error.begin() + first + run, has_error.end(), true) -
                                has_error.begin() - first;
    if (period > max_period || first + run > period || size < 2 * period) return "";
    for (std::int64_t i = 0; i < size; ++i) {
      if (has_error[i] != (i % period >= first && i % period < first + run)) return "";
    }
    return fmt::format(
        "{}{} of every {}", noun,
        run == 1 ? fmt::format(" {}", first) : fmt::format("s {} to {}", first, first + run - 1),
        period);
  }
};

std::vector<Axis> axes_of(const std::vector<std::int64_t>& shape) {
  std::vector<Axis> axes;
  for (const std::int64_t size : shape) {
    const std::size_t from_end = shape.size() - axes.size();
    axes.push_back({shape.size() == 1 ? "element"
                    : from_end == 1   ? "column"
                    : from_end == 2   ? "row"
                                      : fmt::format("axis {} position", axes.size()),
                    std::vector<bool>(size)});
  }
  return axes;
}

// Counts the errors in blocks of the output, taken as a matrix.
class Blocks {
 public:
  Blocks(std::uint64_t rows, std::uint64_t columns)
      : rows_(rows),
        columns_(columns),
        down_(std::min(rows, max_map_cells)),
        across_(std::min(columns, max_map_cells)),
        errors_(down_ * across_) {}

  void add(std::uint64_t index) {
    ++errors_[index / columns_ * down_ / rows_ * across_ + index % columns_ * across_ / columns_];
  }

  std::vector<std::string> as_levels() const {
    const auto extent = [](std::uint64_t cell, std::uint64_t cells, std::uint64_t size) {
      const auto start = [&](std::uint64_t at) { return (at * size + cells - 1) / cells; };
      return start(cell + 1) - start(cell);
    };
    std::vector<std::string> levels(down_);
    for (std::size_t cell = 0; cell < errors_.size(); ++cell) {
      const std::uint64_t size =
          extent(cell / across_, down_, rows_) * extent(cell % across_, across_, columns_);
      levels[cell / across_] += static_cast<char>('0' + (9 * errors_[cell] + size - 1) / size);
    }
    return levels;
  }

 private:
  std::uint64_t rows_, columns_, down_, across_;
  std::vector<std::uint64_t> errors_;
};

std::string describe_values(double actual, double expected, const Tolerance& tolerance) {
  const double allowed = allowed_error(expected, tolerance);
  return fmt::format("is {:.9g}, but should be {:.9g}{}", actual, expected,
                     allowed > 0 ? fmt::format(" to within {:.2g} (rtol = {:.2g}, atol = {:.2g})",
                                               allowed, tolerance.rtol, tolerance.atol)
                                 : "");
}

}  // namespace

Mismatch find_mismatch(const std::string& buffer, const std::vector<std::int64_t>& shape,
                       const OutputValues::Fetch& actual, const OutputValues::Fetch& expected,
                       const Tolerance& tolerance) {
  const std::uint64_t total =
      std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies<>());
  Mismatch mismatch;
  WrongValues wrong_values(tolerance);
  std::vector<Axis> axes = axes_of(shape);
  Blocks blocks(total / shape.back(), shape.back());
  std::vector<std::uint64_t> position(shape.size());
  for (std::uint64_t start = 0; start < total; start += elements_per_fetch) {
    const std::uint64_t count = std::min(elements_per_fetch, total - start);
    const std::vector<double> got = actual(start, count);
    const std::vector<double> wanted = expected(start, count);
    for (std::uint64_t i = 0; i < count; ++i) {
      if (matches(got[i], wanted[i], tolerance)) continue;
      for (std::uint64_t axis = shape.size(), rest = start + i; axis-- > 0; rest /= shape[axis])
        axes[axis].has_error[position[axis] = rest % shape[axis]] = true;
      blocks.add(start + i);
      wrong_values.add(got[i], wanted[i]);
      if (mismatch.count++ > 0) continue;
      mismatch.first_index = start + i;
      mismatch.element = fmt::format("{}[{}]", buffer, join(position, ", "));
      mismatch.values = describe_values(got[i], wanted[i], tolerance);
    }
  }
  mismatch.map = {buffer, shape, blocks.as_levels()};
  if (mismatch.count < 2) return mismatch;
  std::vector<std::string> places;
  for (const Axis& axis : axes) {
    if (const std::string pattern = axis.pattern(); !pattern.empty())
      places.push_back("in " + pattern);
  }
  mismatch.place = join(places, ", ");
  mismatch.in_common = wrong_values.text();
  return mismatch;
}

std::string describe(const Mismatch& mismatch, bool was_written) {
  std::vector<std::string> all;
  if (!mismatch.place.empty()) all.push_back("are " + mismatch.place);
  if (!mismatch.in_common.empty() && was_written) all.push_back(mismatch.in_common);
  return fmt::format("{}{}",
                     was_written ? fmt::format("{} {}", mismatch.element, mismatch.values)
                                 : "the first is " + mismatch.element,
                     all.empty() ? "" : "; all " + join(all, ", and "));
}

}  // namespace kjit::sweep
