#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "kjit/spec/options.hpp"

namespace kjit::spec {

// A search ends at the first of these that it reaches.
struct Budget {
  std::optional<std::uint64_t> count{};  // for each kernel and problem
  std::optional<double> fraction{};      // of the space of each kernel and problem
  std::optional<std::chrono::duration<double>> duration{};  // for the whole sweep

  bool is_limited() const { return count || fraction || duration; }
};

// "200", "90s", "10m" or "1.5h".
Budget parse_budget(const std::string& text);

// The strategy and budget that the user gave, with their defaults. Given only a budget, the search
// is guided. Given only a random or guided strategy, the budget is 200 configurations.
struct SearchPlan {
  std::optional<Strategy> stated_strategy{};
  Budget stated_budget{};

  Strategy strategy() const {
    return stated_strategy.value_or(stated_budget.is_limited() ? Strategy::guided
                                                               : Strategy::exhaustive);
  }
  Budget budget() const {
    return stated_budget.is_limited() || strategy() == Strategy::exhaustive ? stated_budget
                                                                            : Budget{200};
  }
};

}  // namespace kjit::spec
