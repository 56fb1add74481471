#include "op/nearest.hpp"

#include <algorithm>

namespace kjit::op {

bool is_in_range(const spec::Setting& dimension, const std::vector<spec::Range>& ranges) {
  const spec::Value& value = dimension.value;
  return std::ranges::any_of(ranges, [&](const spec::Range& range) {
    return range.dimension == dimension.name && value.is_whole() && range.from <= value.integer() &&
           value.integer() <= range.to;
  });
}

// The header that `kjit export` writes has the same rule.
std::optional<double> distance(const spec::Settings& tuned, const spec::Settings& shape,
                               const std::vector<spec::Range>& ranges) {
  if (tuned.size() != shape.size()) return std::nullopt;
  double product = 1;
  for (const spec::Setting& dimension : shape) {
    const spec::Value& value = dimension.value;
    const spec::Value* other = find_value(tuned, dimension.name);
    if (other != nullptr && *other == value) continue;
    if (other == nullptr || !other->is_number() || !value.is_number()) return std::nullopt;
    const double low = std::min(value.number(), other->number());
    const double high = std::max(value.number(), other->number());
    const double apart = low <= 0 ? 2 + high - low : high / low;
    product *= is_in_range(dimension, ranges) ? 1 + (apart - 1) / range_discount : apart;
  }
  return product;
}

std::vector<std::size_t> nearest_first(const std::vector<const spec::Settings*>& tuned,
                                       const spec::Settings& shape,
                                       const std::vector<spec::Range>& ranges) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t i = 0; i < tuned.size(); ++i) {
    if (const std::optional<double> apart = distance(*tuned[i], shape, ranges))
      ranked.emplace_back(*apart, i);
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> indices(ranked.size());
  std::ranges::transform(ranked, indices.begin(), &std::pair<double, std::size_t>::second);
  return indices;
}

}  // namespace kjit::op
