#include "sweep/probe/integers.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

namespace kjit::sweep {
namespace {

Integers up_to(std::int64_t end) {
  Integers values(end);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Integers repeated(const Integers& values, std::size_t count) {
  Integers all(count);
  for (std::size_t i = 0; i < count; ++i) all[i] = values[i % values.size()];
  return all;
}

bool are_distinct(Integers values) {
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

bool are_offsets(const Integers& values, const Integers& extents) {
  return values.size() > 1 && values[0] == 0 && std::ranges::is_sorted(values) &&
         std::ranges::count(extents, values.back()) > 0;
}

// How much more room there is for values that nearly fill some extents, if all of those grow.
std::int64_t added_room(std::int64_t greatest, const Integers& from, const Integers& to) {
  std::optional<std::int64_t> room;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (greatest <= from[i] && from[i] <= 2 * greatest)
      room = std::min(room.value_or(INT64_MAX), to[i] - from[i]);
  }
  return std::max<std::int64_t>(room.value_or(0), 0);
}

}  // namespace

Integers extents_of(const spec::Configuration& configuration) {
  Integers extents;
  for (const auto& [name, buffer] : configuration.buffers) {
    std::int64_t leading = 1;
    for (const std::int64_t size : buffer.sizes())
      extents.insert(extents.end(), {size, leading *= size});
  }
  return extents;
}

Integers in_place_of_constant(std::int64_t value, std::size_t count, ElementType type,
                              const Integers& extents) {
  constexpr std::int64_t max_distinct = 1 << 16;
  if (value > 1) {
    Integers lengths = shuffled(up_to(std::min((value + 1) / 2, max_distinct)));
    for (std::int64_t& length : lengths) length = value - length;
    return repeated(lengths, count);
  }
  std::int64_t end = size_of(type) == 1 ? 2 : 1 << 15;  // a byte may be a flag
  for (const std::int64_t extent : extents) {
    if (extent > 1) end = std::min(end, extent);
  }
  return shuffled(repeated(shuffled(up_to(end)), count));
}

bool is_consecutive(const Integers& values, const Integers& extents) {
  const auto skips = [](std::int64_t one, std::int64_t next) { return next != one + 1; };
  return values.size() > 1 && std::ranges::adjacent_find(values, skips) == values.end() &&
         !are_offsets(values, extents);
}

Integers shuffled(Integers values) {
  const Integers before = values;
  std::minstd_rand random;
  for (std::size_t left = values.size(); left > 1; --left)
    std::swap(values[left - 1], values[random() % left]);
  if (values == before) std::ranges::reverse(values);
  return values;
}

std::optional<Integers> resized(const Integers& values, std::size_t count, const Integers& from,
                                const Integers& to) {
  if (from.size() != to.size()) return std::nullopt;
  const std::int64_t greatest = std::ranges::max(values);
  const bool is_offsets = are_offsets(values, from);
  std::int64_t end = greatest + 1;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (is_offsets && from[i] == greatest && to[i] != greatest) return std::nullopt;
    if (from[i] >= greatest && to[i] < from[i]) end = std::min(end, to[i]);
  }
  if (count == values.size() && end > greatest) {
    const std::int64_t room = added_room(greatest, from, to);
    Integers moved = values;
    for (std::int64_t& value : moved) value += 2 * value > greatest ? room : 0;
    return moved;
  }
  if (is_offsets) return std::nullopt;
  if (values.size() > 1 && are_distinct(values) && std::ranges::min(values) >= 0) {
    // They may say where to write, so they stay distinct.
    if (count <= values.size() && end > greatest) return repeated(values, count);
    end = std::min<std::int64_t>(end, 4 * static_cast<std::int64_t>(count));
    if (std::cmp_less(end, count)) return std::nullopt;
    return repeated(shuffled(up_to(end)), count);
  }
  Integers all = repeated(values, count);
  for (std::int64_t& value : all) {
    if (value >= end) value = end - 1 - value % std::max<std::int64_t>(end - 1, 1);
  }
  return all;
}

}  // namespace kjit::sweep
