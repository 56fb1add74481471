#include "protocol/messages.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <new>

#include "base/text.hpp"

namespace kjit {

std::size_t size_of(ElementType type) {
  constexpr std::array<std::size_t, 15> sizes{8, 4, 2, 2, 1, 1, 1, 1, 2, 4, 8, 1, 2, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

void validate(const Fill& fill, ElementType type) {
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds)
      throw Error(ErrorCode::invalid_argument, fmt::format("{} {}", to_string(fill.kind), what));
  };
  const bool is_range = fill.kind == FillKind::uniform || fill.kind == FillKind::randint;
  if (fill.kind != FillKind::constant || !is_floating(type)) {
    require(std::isfinite(fill.first) && std::isfinite(fill.second), "needs finite numbers");
  }
  if (is_range) require(fill.first < fill.second, "needs low < high; high is never drawn");
  if (fill.kind == FillKind::normal) require(fill.second >= 0, "needs a deviation of 0 or more");
  const bool whole = std::trunc(fill.first) == fill.first && std::trunc(fill.second) == fill.second;
  if (fill.kind == FillKind::randint) require(whole, "needs whole numbers");
  if (is_floating(type) || fill.kind == FillKind::bits) return;

  require(fill.kind == FillKind::constant || fill.kind == FillKind::randint,
          fmt::format("cannot fill {}; use randint, bits or constant", to_string(type)));
  const double span = std::ldexp(1.0, static_cast<int>(8 * size_of(type)));
  const double lowest = type < ElementType::u8 ? -span / 2 : 0;
  require(
      whole && fill.first >= lowest && fill.first < lowest + span && fill.second <= lowest + span,
      fmt::format("gives values that {} cannot hold", to_string(type)));
}

std::string CheckReport::message() const {
  return join(findings, "; ", [](const Finding& finding) { return finding.message; });
}

namespace protocol {

Failure to_failure(const std::exception& error) {
  if (const auto* own = dynamic_cast<const Error*>(&error)) {
    const std::optional<std::size_t> culprit = own->culprit();
    return {own->code(), own->what(), culprit ? static_cast<std::int32_t>(*culprit) : -1};
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {ErrorCode::out_of_memory, "out of host memory"};
  }
  return {ErrorCode::internal, error.what()};
}

void raise(const Failure& failure) {
  if (failure.culprit < 0) throw Error(failure.code, failure.message);
  throw Error(failure.code, failure.message, static_cast<std::size_t>(failure.culprit));
}

}  // namespace protocol
}  // namespace kjit
