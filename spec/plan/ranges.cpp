#include "spec/plan/ranges.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/text.hpp"
#include "spec/plan/keys.hpp"
#include "spec/plan/plan.hpp"

namespace kjit::spec {
namespace {

constexpr std::size_t samples_per_kernel = 8;
constexpr std::int64_t smallest_stretch = 16;

// Every value of a short range. A long one is looked at around 64 evenly spaced values in each
// octave, which are multiples of large powers of two.
std::vector<std::int64_t> values_to_examine(const Range& range) {
  constexpr std::int64_t max_one_by_one = 4096;
  std::vector<std::int64_t> values;
  for (std::int64_t value = range.from; value < range.to;) {
    values.push_back(value);
    const auto step =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)) / 64);
    const bool takes_next =
        value < max_one_by_one || range.to - range.from < max_one_by_one || value % step == 0;
    value += takes_next ? 1 : std::min(step - value % step, range.to - value);
  }
  values.push_back(range.to);
  return values;
}

using Samples = std::vector<std::pair<const KernelDecl*, Settings>>;

Samples sample_configurations(const Planning& planning, const Problem& problem) {
  Samples samples;
  std::mt19937_64 random;  // the same in every shard
  for (const KernelSpace& space : spaces_of(planning, problem)) {
    if (space.kernel->role != Role::candidate || space.unmet) continue;
    for (std::size_t i = 0; i < samples_per_kernel && space.space->size() > 0; ++i) {
      if (const std::optional<Point> point = space.space->sample(random))
        samples.emplace_back(space.kernel, space.space->params(*point));
    }
  }
  return samples;
}

// What the samples would compile on this problem.
std::string code_key(const Planning& planning, const Problem& problem, const Samples& samples) {
  std::string key;
  for (const auto& [kernel, params] : samples) {
    Scope scope(planning, problem.values_with(params), kernel);
    try {
      for (const std::vector<StepDecl>* steps : {&kernel->setup, &kernel->steps}) {
        for (const StepDecl& step : *steps) key += key_of(scope.code_of(step));
      }
    } catch (const FileError&) {  // a sample from elsewhere in the range need not make sense here
      key += "none";
    }
  }
  return key;
}

}  // namespace

Problem moved_to(const Problem& point, std::int64_t value) {
  Problem moved{.name = point.name,
                .values = point.values,
                .ordinal = point.ordinal,
                .range_dimension = point.range_dimension};
  std::ranges::find(moved.values, point.range_dimension, &Setting::name)->value = {value};
  return moved;
}

bool has_candidates(const Planning& planning, const Problem& problem) {
  return std::ranges::any_of(spaces_of(planning, problem), [](const KernelSpace& space) {
    return space.kernel->role == Role::candidate && space.space->size() > 0;
  });
}

std::vector<Problem> points_of_range(const Planning& planning, const Problem& whole,
                                     const Range& range) {
  Problem point = whole;
  point.range_dimension = range.dimension;
  const std::vector<std::int64_t> values = values_to_examine(range);
  Samples samples;
  for (auto value = values.rbegin(); value != values.rend() && samples.empty(); ++value)
    samples = sample_configurations(planning, moved_to(point, *value));

  std::map<std::pair<std::uint64_t, std::string>, std::vector<std::int64_t>> stretches;
  for (const std::int64_t value : values) {
    const std::uint64_t octave =
        std::bit_ceil(static_cast<std::uint64_t>(std::max(value, smallest_stretch)));
    stretches[{octave, code_key(planning, moved_to(point, value), samples)}].push_back(value);
  }
  std::vector<Problem> points;
  for (auto& [key, stretch] : stretches) {
    while (!stretch.empty() && !has_candidates(planning, moved_to(point, stretch.back())))
      stretch.pop_back();
    if (!stretch.empty())
      points.emplace_back(moved_to(point, stretch.back())).range_values = stretch;
  }
  std::ranges::sort(points, {}, [](const Problem& one) { return one.range_values.back(); });
  if (points.empty()) return {whole};  // which will be reported as having no configuration
  points[0].starts_range = true;
  return points;
}

}  // namespace kjit::spec
