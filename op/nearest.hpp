#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "kjit/spec/options.hpp"
#include "kjit/spec/value.hpp"

// A shape that was not tuned takes the winner of the nearest one that was.
namespace kjit::op {

// A range is tuned where its winners change, so inside one, a ratio counts this many times less.
// The points of the same range are then nearer than those of any other problem.
inline constexpr int range_discount = 1000;

bool is_in_range(const spec::Setting& dimension, const std::vector<spec::Range>& ranges);

// The product of the ratios of the dimensions, each taken as the larger over the smaller. Nothing
// if the shapes have different dimensions, or differ in one that is not a number.
std::optional<double> distance(const spec::Settings& tuned, const spec::Settings& shape,
                               const std::vector<spec::Range>& ranges = {});

inline bool is_same_shape(const spec::Settings& one, const spec::Settings& other) {
  return distance(one, other) == 1;
}

// The indices of the shapes that have a distance from `shape`, nearest first.
std::vector<std::size_t> nearest_first(const std::vector<const spec::Settings*>& tuned,
                                       const spec::Settings& shape,
                                       const std::vector<spec::Range>& ranges);

}  // namespace kjit::op
