#include "daemon/measure/rounds.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/quantile.hpp"

namespace kjit::measure {
namespace {

// Steady throttling affects all arms equally. A round is repeated only if its clock is below this
// fraction of the highest clock seen during the request.
constexpr double clock_drop = 0.97;

class ClockLog {
 public:
  explicit ClockLog(std::uint32_t max_retakes) : max_retakes_(max_retakes) {}

  bool accepts(const device::Clocks& clocks) {
    best_mhz_ = std::max(best_mhz_, clocks.core_mhz);
    if (clocks.throttled && clocks.core_mhz < clock_drop * best_mhz_ &&
        seen_.retaken_rounds < max_retakes_) {
      ++seen_.retaken_rounds;
      return false;
    }
    seen_.min_clock_mhz =
        seen_.min_clock_mhz == 0 ? clocks.core_mhz : std::min(seen_.min_clock_mhz, clocks.core_mhz);
    seen_.max_clock_mhz = std::max(seen_.max_clock_mhz, clocks.core_mhz);
    seen_.memory_clock_mhz = clocks.memory_mhz;
    seen_.throttled_rounds += static_cast<std::uint32_t>(clocks.throttled);
    return true;
  }

  const Conditions& conditions() const { return seen_; }

 private:
  std::uint32_t max_retakes_;
  unsigned best_mhz_ = 0;
  Conditions seen_;
};

bool should_give_up(const std::vector<double>& samples_us, double pilot_us, double limit_us) {
  const std::size_t needed = pilot_us > limit_us ? 1 : 2;
  return limit_us > 0 && samples_us.size() >= needed &&
         *std::min_element(samples_us.begin(), samples_us.end()) > limit_us;
}

}  // namespace

std::vector<Timing> sample_in_rounds(std::size_t arms, const TimeOptions& options,
                                     const TakeSample& take_sample, const ReadClocks& read_clocks,
                                     const std::vector<double>& pilots_us) {
  const auto started = std::chrono::steady_clock::now();
  std::mt19937_64 random(options.seed);
  std::vector<std::size_t> order(arms);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> round(arms);
  std::vector<Timing> timings(arms);
  ClockLog clocks(options.rounds);

  for (std::uint32_t kept = 0; kept < options.rounds && !order.empty();) {
    if (kept >= std::max(options.min_rounds, 1U) &&
        std::chrono::steady_clock::now() - started > options.budget)
      break;
    std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t arm : order) round[arm] = take_sample(arm);
    if (!clocks.accepts(read_clocks())) continue;
    for (std::uint32_t place = 0; place < order.size(); ++place) {
      timings[order[place]].samples_us.push_back(round[order[place]]);
      timings[order[place]].places.push_back(place);
    }
    ++kept;
    std::erase_if(order, [&](std::size_t arm) {
      return should_give_up(timings[arm].samples_us, pilots_us.empty() ? 0 : pilots_us[arm],
                            options.give_up_us);
    });
  }
  for (Timing& timing : timings) {
    timing.median_us = quantile(timing.samples_us, 0.5);
    timing.spread = spread(timing.samples_us);
    timing.conditions = clocks.conditions();
  }
  return timings;
}

}  // namespace kjit::measure
